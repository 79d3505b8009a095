// The U-Net's layers on the CPU. Each call does the rows from `top` to `bottom`, so that threads can share
// a layer. kernels.py checks the shapes.

#include <string.h>

#include "processor.h"
#include "vectors.h"
#include "winograd.h"

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED
#endif

// Of features, which are (rows, columns, width).
typedef struct {
    size rows, columns, width;
} Shape;

// Enough 4 × 4 tiles at once to pay for fetching the weights, and few enough to stay in the cache.
enum { TILES = 24, RUN = 4 * TILES };

INLINE size at(Shape shape, size y, size x) { return (y * shape.columns + x) * shape.width; }

// As much of `count` pixels from (y, x) as is in the image.
INLINE Ahead ahead_in(const float *image, Shape shape, size y, size x, size count) {
    if (y < 0 || y >= shape.rows || x >= shape.columns) return NOTHING;
    return (Ahead){image + at(shape, y, x), image + at(shape, y, least(x + count, shape.columns))};
}

#include "statistics.h"

// The widest vectors that this processor has, in floats.
EXPORTED int widest_lanes(void) { return lanes_supported(); }

// Any convolution without padding, of an input in any layout. `shape` is the output's. `plus` may be NULL.
EXPORTED void convolve(
    size top, size bottom, const Shape *shape, const float *in, size row_step, size column_step,
    const size *taps, const Matrix *matrix, size relu, const float *plus, float *out
) {
    for (size y = top; y < bottom; y++) {
        for (size x = 0; x < shape->columns; x += RUN) {
            Inputs inputs = {in + y * row_step + x * column_step, column_step, taps};
            Ahead ahead = ahead_in(out, *shape, y, x + RUN, RUN);
            size place = at(*shape, y, x), pixels = least(RUN, shape->columns - x);
            multiply(&inputs, pixels, matrix, plus ? plus + place : NULL, relu, out + place, ahead);
        }
    }
}

// The 6 × 6 pixels from (top, left), with zeros outside the image.
static void pad_tile(const float *in, Shape shape, size top, size left, float *out) {
    size first = left < 0, count = least(6, shape.columns - left) - first, pixel = shape.width * sizeof(float);
    memset(out, 0, 36 * pixel);
    for (size y = top < 0; y < least(6, shape.rows - top); y++)
        memcpy(out + (6 * y + first) * shape.width, in + at(shape, top + y, left + first), count * pixel);
}

// The extra 16 keep the points of one tile out of each other's cache sets.
INLINE size points_apart(size width) { return TILES * width + 16; }

EXPORTED int block_scratch(size width) { return 37 * points_apart(width) + 4 * RUN * width; }

// One block for the run of tiles that starts at (y, left). In a narrow image, it is several tiles `high`.
INLINE void block_run(
    size y, size left, size high, Shape shape, const float *in, const Matrix *value, const Matrix *mix,
    float *scratch, float *out
) {
    size width = shape.width, apart = points_apart(width);
    size pixels = least(RUN, shape.columns - left), across = (pixels + 3) / 4, tiles = high * across;
    // Each product overwrites the point before its own, which is spent.
    float *products = scratch, *points = scratch + apart, *hidden = points + 36 * apart;

    for (size tile = 0; tile < tiles; tile++) {
        size top = y + tile / across * 4, x = left + tile % across * 4;
        int inside = top && x && top + 5 <= shape.rows && x + 5 <= shape.columns;
        if (!inside) pad_tile(in, shape, top - 1, x - 1, hidden);
        const float *corner = inside ? in + at(shape, top - 1, x - 1) : hidden;
        transform_tile(corner, (inside ? shape.columns : 6) * width, width, points + tile * width, apart);
    }
    for (size point = 0; point < 36; point++) {
        Matrix matrix = {value->weights + point * width * width, NULL, width, width};
        // Meanwhile fetch, in thirds, the 4 rows that this run writes and the 6 that the next one reads.
        size line = point / 3, x = left + point % 3 * RUN / 3;
        Ahead ahead = line < 4    ? ahead_in(out, shape, y + line, x, RUN / 3)
                      : line < 10 ? ahead_in(in, shape, y + line - 5, x + RUN, RUN / 3)
                                  : NOTHING;
        // Few tiles would wait for each weight in turn.
        for (size i = 0; high > 3 && i < width * width; i += 16) __builtin_prefetch(matrix.weights + i, 0, 3);
        multiply_in_block(points + point * apart, tiles, &matrix, NULL, products + point * apart, ahead);
    }
    for (size tile = 0; tile < tiles; tile++)
        restore_tile(products + tile * width, apart, width, value->bias, hidden + 4 * tile * width, RUN * width);
    for (size line = 0; line < least(4 * high, shape.rows - y); line++) {
        const float *inputs = hidden + (line % 4 * RUN + line / 4 * 4 * across) * width;
        size place = at(shape, y + line, left);
        multiply_in_block(inputs, pixels, mix, in + place, out + place, NOTHING);
    }
}

// out = in + mix(relu(value(in))), with nothing between them leaving the cache. `value` holds a matrix for
// each of the 36 points, and `top` is a multiple of 4.
EXPORTED void block(
    size top, size bottom, const Shape *shape, const float *in, const Matrix *value, const Matrix *mix,
    float *scratch, float *out
) {
    size most = TILES / least(TILES, (shape->columns + 3) / 4);
    for (size y = top; y < bottom; y += 4 * most)
        for (size x = 0; x < shape->columns; x += RUN)
            block_run(y, x, least(most, (bottom - y + 3) / 4), *shape, in, value, mix, scratch, out);
}

// Adds each coarse pixel to the four fine ones under it. `fine` may be part of wider rows, or be `out`.
EXPORTED void add_enlarged(
    size top, size bottom, const Shape *shape, const float *fine, size row_step, const float *coarse, float *out
) {
    Shape full = *shape, half = {full.rows / 2, full.columns / 2, full.width};
    for (size y = top; y < bottom; y++)
        for (size x = 0; x < full.columns; x++)
            for (size c = 0; c < full.width; c += LANES)
                AT(out + at(full, y, x) + c) =
                    AT(fine + y * row_step + x * full.width + c) + AT(coarse + at(half, y / 2, x / 2) + c);
}

EXPORTED void modulate(
    size top, size bottom, const Shape *shape, const float *gain, const float *shift, float *x
) {
    for (size i = at(*shape, top, 0), end = at(*shape, bottom, 0); i < end; i += LANES)
        AT(x + i) = sigmoid(AT(gain + i)) * AT(x + i) + AT(shift + i);
}

// Each cell of `side` × `side` pixels has `width` gains, less 1, and then `width` shifts. `out` may be `in`.
EXPORTED void modulate_cells(
    size top, size bottom, const Shape *shape, const float *in, const float *changes, size side, float *out
) {
    Shape full = *shape, cells = {full.rows / side, full.columns / side, 2 * full.width};
    for (size y = top; y < bottom; y++) {
        for (size cell = 0; cell < cells.columns; cell++) {
            const float *gain = changes + at(cells, y / side, cell), *shift = gain + full.width;
            for (size x = 0, i = at(full, y, cell * side); x < side; x++)
                for (size c = 0; c < full.width; c += LANES, i += LANES)
                    AT(out + i) = AT(in + i) * (1 + AT(gain + c)) + AT(shift + c);
        }
    }
}

// From the last features to the noise. `heads` gives 16 estimates and then 16 gates, of which each
// channel uses 2 × 2 pixels. `z` and `noise` are (channels, 2 rows, 2 columns) within larger planes, and
// `spread` is like a plane of `noise`. A grey image stands for `copies` equal channels, and gets the mean of
// their noise.
EXPORTED void finish(
    size top, size bottom, const Shape *shape, const float *features, const Matrix *heads,
    const float *outliers, size channels, size copies, const float *z, size z_plane_step, size z_line_step,
    const float *spread, float *noise, size plane_step, size line_step
) {
    float guesses[RUN][32], samples[RUN][16] = {{0}}, share = 1.0f / copies;
    for (size y = top; y < bottom; y++) {
        for (size left = 0; left < shape->columns; left += RUN) {
            size pixels = least(RUN, shape->columns - left), corner = 2 * (y * line_step + left);
            for (size line = 0; line < 2 * channels * copies; line++) {
                const float *from = z + line / 2 % channels * z_plane_step + (2 * y + line % 2) * z_line_step + 2 * left;
                for (size x = 0; x < pixels; x++) memcpy(&samples[x][2 * line], from + 2 * x, 2 * sizeof(float));
            }
            Inputs inputs = {features + at(*shape, y, left), shape->width, NULL};
            Ahead ahead = ahead_in(features, *shape, y, left + RUN, RUN);
            multiply(&inputs, pixels, heads, NULL, 0, guesses[0], ahead);
            for (size x = 0; x < pixels; x++) {
                for (size c = 0; c < 16; c += LANES) {
                    vector departure = AT(&samples[x][c]) - AT(&guesses[x][c]);
                    vector gate = AT(&guesses[x][16 + c]) + AT(outliers + c) * larger(departure, -departure);
                    AT(&guesses[x][c]) = sigmoid(gate) * departure;
                }
                for (size copy = 1; copy < copies; copy++)
                    UNROLLED for (int k = 0; k < 4; k++) guesses[x][k] += guesses[x][4 * copy + k];
            }
            for (size line = 0; line < 2 * channels; line++) {
                size place = line % 2 * line_step + corner;
                float *to = noise + line / 2 * plane_step + place;
                for (size x = 0; x < pixels; x++) {
                    to[2 * x] = share * spread[place + 2 * x] * guesses[x][2 * line];
                    to[2 * x + 1] = share * spread[place + 2 * x + 1] * guesses[x][2 * line + 1];
                }
            }
        }
    }
}

#include "training.h"
