// What the wrapper and the survey do for every pixel. Images are (channels, 8 rows, 8 columns), where `shape`
// counts cells, and each call does the cells' rows from `top` to `bottom`. `z` has a rim of zeros, one pixel
// wide and two on the right.

typedef float eight __attribute__((vector_size(32), aligned(4), may_alias));
typedef int eight_masks __attribute__((vector_size(32)));

#define EIGHT(pointer) (*(eight *)(pointer))
#define MAGNITUDE(x) ((eight)((eight_masks)(x) & 0x7fffffff))
#define EVEN_SUM(x) (((x)[0] + (x)[2]) + ((x)[4] + (x)[6]))
#define SUM(x) (EVEN_SUM(x) + (((x)[1] + (x)[3]) + ((x)[5] + (x)[7])))

typedef struct {
    size rows, columns, channels;
} Cells;

INLINE size in_image(Cells shape, size channel, size y) { return (8 * channel * shape.rows + y) * 8 * shape.columns; }

INLINE size in_z(Cells shape, size channel, size y) {
    return (channel * (8 * shape.rows + 2) + y + 1) * (8 * shape.columns + 3) + 1;
}

// Row `y` of a plane of cells, enlarged bilinearly.
static void enlarge_row(const float *cells, Cells shape, size y, float *out) {
    const eight to_left = {0.4375f, 0.3125f, 0.1875f, 0.0625f}, to_right = {0, 0, 0, 0, 0.0625f, 0.1875f, 0.3125f, 0.4375f};
    float share = to_left[y % 8] + to_right[y % 8];
    const float *own = cells + y / 8 * shape.columns;
    const float *other = cells + (y < 4 ? 0 : least(y % 8 < 4 ? y / 8 - 1 : y / 8 + 1, shape.rows - 1)) * shape.columns;
    float middle = own[0] + share * (other[0] - own[0]), left = middle;
    for (size x = 0; x < shape.columns; x++) {
        size next = least(x + 1, shape.columns - 1);
        float right = own[next] + share * (other[next] - own[next]);
        EIGHT(out + 8 * x) = middle + to_left * (left - middle) + to_right * (right - middle);
        left = middle, middle = right;
    }
}

// The mean of each cell of `image`, or of the magnitudes in `z`.
EXPORTED void cell_means(size top, size bottom, const Cells *shape, const float *in, size is_z, float *means) {
    for (size channel = 0; channel < shape->channels; channel++) {
        for (size row = top; row < bottom; row++) {
            const float *first = in + (is_z ? in_z : in_image)(*shape, channel, 8 * row);
            for (size x = 0, step = 8 * shape->columns + 3 * is_z; x < shape->columns; x++) {
                eight sum = {0};
                UNROLLED for (int y = 0; y < 8; y++) {
                    eight line = EIGHT(first + y * step + 8 * x);
                    sum += is_z ? MAGNITUDE(line) : line;
                }
                means[(channel * shape->rows + row) * shape->columns + x] = SUM(sum) / 64;
            }
        }
    }
}

EXPORTED void centre(size top, size bottom, const Cells *shape, const float *image, const float *means, float *z) {
    for (size channel = 0; channel < shape->channels; channel++) {
        for (size y = 8 * top; y < 8 * bottom; y++) {
            const float *from = image + in_image(*shape, channel, y);
            float *to = z + in_z(*shape, channel, y);
            enlarge_row(means + channel * shape->rows * shape->columns, *shape, y, to);
            for (size x = 0; x < 8 * shape->columns; x += 8) EIGHT(to + x) = EIGHT(from + x) - EIGHT(to + x);
        }
    }
}

// The mean sizes of nn/context.py's chequerboards: (2 octaves, each channel and their mean, rows, columns).
EXPORTED void detail(size top, size bottom, const Cells *shape, const float *z, float *out) {
    size channels = shape->channels, step = 8 * shape->columns + 3, plane = shape->rows * shape->columns;
    for (size row = top; row < bottom; row++) {
        for (size x = 0; x < shape->columns; x++) {
            eight together[4][3] = {{{0}}};
            for (size channel = 0; channel <= channels; channel++) {
                eight sums[3] = {{0}};
                UNROLLED for (int y = 0; y < 4; y++) {
                    eight boards[3];
                    if (channel < channels) {
                        const float *a = z + in_z(*shape, channel, 8 * row + 2 * y - 1) + 8 * x - 1;
                        const float *b = a + step, *c = b + step, *d = c + step;
#define HALVES(i) (EIGHT(a + i) + EIGHT(b + i) - EIGHT(c + i) - EIGHT(d + i))
                        // The first holds two phases, in its even and its odd lanes.
                        boards[0] = EIGHT(a) - EIGHT(b) - EIGHT(a + 1) + EIGHT(b + 1);
                        boards[1] = EIGHT(b + 1) - EIGHT(c + 1) - EIGHT(b + 2) + EIGHT(c + 2);
                        boards[2] = HALVES(0) + HALVES(1) - HALVES(2) - HALVES(3);
                        UNROLLED for (int k = 0; k < 3; k++) together[y][k] += boards[k];
                    } else {
                        UNROLLED for (int k = 0; k < 3; k++) boards[k] = together[y][k] * (1.0f / channels);
                    }
                    UNROLLED for (int k = 0; k < 3; k++) sums[k] += MAGNITUDE(boards[k]);
                }
                float *to = out + channel * plane + row * shape->columns + x;
                to[0] = (SUM(sums[0]) + EVEN_SUM(sums[1])) / (2 * 3 * 16);
                to[(channels + 1) * plane] = EVEN_SUM(sums[2]) / (4 * 16);
            }
        }
    }
}

// Divides `z` by the cells' spreads, enlarged, and keeps those in `spread`.
EXPORTED void divide(size top, size bottom, const Cells *shape, const float *cells, float *z, float *spread) {
    for (size y = 8 * top; y < 8 * bottom; y++) {
        float *divisors = spread + in_image(*shape, 0, y);
        enlarge_row(cells, *shape, y, divisors);
        for (size channel = 0; channel < shape->channels; channel++) {
            float *to = z + in_z(*shape, channel, y);
            for (size x = 0; x < 8 * shape->columns; x += 8) {
                eight divisor = EIGHT(divisors + x);
                EIGHT(to + x) = (eight)((divisor > 0) & (eight_masks)(EIGHT(to + x) / divisor));
            }
        }
    }
}
