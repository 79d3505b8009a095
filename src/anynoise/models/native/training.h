// The passes that training needs. A block takes a batch of patches whose sides are multiples of 4. Patches
// are small, so a run of tiles goes on from one row, and one patch, to the next.

typedef struct {
    size patch, y, x;  // `patch` is where it starts, in floats
} Tile;

INLINE Tile nth_tile(Shape shape, size number) {
    size across = shape.columns / 4, each = across * (shape.rows / 4);
    return (Tile){number / each * at(shape, shape.rows, 0), number % each / across * 4, number % across * 4};
}

INLINE size line_of(Shape shape, Tile tile, size line) { return tile.patch + at(shape, tile.y + line, tile.x); }

EXPORTED int training_scratch(size width) { return 73 * points_apart(width) + 32 * TILES * width + width * width; }

static void transform_tiles(const float *in, Shape shape, size first, size count, float *spare, float *points) {
    size width = shape.width;
    for (size n = 0; n < count; n++) {
        Tile tile = nth_tile(shape, first + n);
        int inside = tile.y && tile.x && tile.y + 5 <= shape.rows && tile.x + 5 <= shape.columns;
        if (!inside) pad_tile(in + tile.patch, shape, tile.y - 1, tile.x - 1, spare);
        const float *corner = inside ? in + line_of(shape, tile, -1) - width : spare;
        transform_tile(corner, (inside ? shape.columns : 6) * width, width, points + n * width, points_apart(width));
    }
}

// As `block`, and it keeps the hidden features, tile by tile.
EXPORTED void block_forward(
    size patches, const Shape *shape, const float *in, const Matrix *value, const Matrix *mix, float *scratch,
    float *hidden, float *out
) {
    size width = shape->width, apart = points_apart(width), total = patches * shape->rows * shape->columns / 16;
    float *products = scratch, *points = scratch + apart, *mixed = points + 36 * apart;
    for (size first = 0; first < total; first += TILES) {
        size count = least(TILES, total - first);
        float *kept = hidden + 16 * first * width;
        transform_tiles(in, *shape, first, count, mixed, points);
        for (size point = 0; point < 36; point++) {
            Matrix matrix = {value->weights + point * width * width, NULL, width, width};
            Inputs inputs = {points + point * apart, width, NULL};
            Ahead ahead = {kept + point * 16 * count / 36 * width, kept + (point + 1) * 16 * count / 36 * width};
            multiply(&inputs, count, &matrix, NULL, 0, products + point * apart, ahead);
        }
        for (size n = 0; n < count; n++)
            restore_tile(products + n * width, apart, width, value->bias, kept + 16 * n * width, 4 * width);
        multiply(&(Inputs){kept, width, NULL}, 16 * count, mix, NULL, 0, mixed, NOTHING);
        for (size n = 0; n < count; n++) {
            Tile tile = nth_tile(*shape, first + n);
            for (size line = 0; line < 4; line++)
                for (size i = 0, place = line_of(*shape, tile, line); i < 4 * width; i += LANES)
                    AT(out + place + i) = AT(in + place + i) + AT(mixed + (16 * n + 4 * line) * width + i);
        }
    }
}

// sum += aᵀ × b, where both are (rows, width). `starts` holds where each row starts.
static void add_product(
    const float *a, const float *b, size rows, size width, const size *starts, float *spare, float *sum
) {
    multiply(&(Inputs){a, 1, starts}, width, &(Matrix){b, NULL, rows, width}, NULL, 0, spare, NOTHING);
    for (size i = 0; i < width * width; i += LANES) AT(sum + i) += AT(spare + i);
}

// From the gradient at a tile's 16 hidden pixels, through their ReLU, to its 36 points.
INLINE void gradient_to_points(const float *gradient, const float *hidden, size width, float *points, float *bias) {
    size apart = points_apart(width);
    for (size c = 0; c < width; c += LANES) {
        vector half[6][4], line[4], sum = ZERO;
        for (int y = 0; y < 4; y++) {
            UNROLLED for (int x = 0; x < 4; x++) {
                size place = (4 * y + x) * width + c;
                sum += line[x] = (vector)((AT(hidden + place) > ZERO) & (mask)AT(gradient + place));
            }
            back_to_points(line, &half[0][y], 4);
        }
        AT(bias + c) += sum;
        for (int x = 0; x < 6; x++) back_to_points(half[x], &AT(points + 6 * x * apart + c), apart / LANES);
    }
}

// Adds the gradient at a tile's 36 points to those of its 6 × 6 pixels that are in the patch.
INLINE void add_from_points(const float *points, Shape shape, Tile tile, float *out) {
    size width = shape.width, apart = points_apart(width);
    for (size c = 0; c < width; c += LANES) {
        vector half[6][6], line[6];
        for (int x = 0; x < 6; x++) back_from_points(&AT(points + 6 * x * apart + c), apart / LANES, half[x]);
        for (int y = !tile.y; y < 5 + (tile.y + 4 < shape.rows); y++) {
            float *row = out + line_of(shape, tile, y - 1) + c;
            back_from_points(&half[0][y], 6, line);
            if (tile.x) AT(row - width) += line[0];
            UNROLLED for (int x = 0; x < 4; x++) AT(row + x * width) += line[x + 1];
            if (tile.x + 4 < shape.columns) AT(row + 4 * width) += line[5];
        }
    }
}

// `value` and `mix` are transposed, and have no bias. `to_input` comes holding a copy of `gradient`.
// `to_weights` is added to: 36 points and mix, each (width, width), and then the two biases.
EXPORTED void block_backward(
    size patches, const Shape *shape, const float *in, const float *hidden, const float *gradient,
    const float *value, const float *mix, float *scratch, float *to_input, float *to_weights
) {
    size width = shape->width, apart = points_apart(width), total = patches * shape->rows * shape->columns / 16;
    size square = width * width, starts[16 * TILES];
    float *points = scratch, *to_points = points + 36 * apart, *gathered = to_points + 36 * apart;
    float *to_hidden = gathered + 16 * TILES * width, *spare = to_hidden + 16 * TILES * width;
    float *to_mix = to_weights + 36 * square, *to_value_bias = to_mix + square, *to_mix_bias = to_value_bias + width;
    for (size row = 0; row < 16 * TILES; row++) starts[row] = row * width;

    for (size first = 0; first < total; first += TILES) {
        size count = least(TILES, total - first);
        const float *kept = hidden + 16 * first * width;
        for (size line = 0; line < 4 * count; line++) {
            const float *from = gradient + line_of(*shape, nth_tile(*shape, first + line / 4), line % 4);
            for (size c = 0; c < width; c += LANES) {
                vector sum = ZERO;
                UNROLLED for (int x = 0; x < 4; x++)
                    sum += AT(gathered + (4 * line + x) * width + c) = AT(from + x * width + c);
                AT(to_mix_bias + c) += sum;
            }
        }
        Ahead ahead = {kept, kept + 16 * count * width};
        multiply(&(Inputs){gathered, width, NULL}, 16 * count, &(Matrix){mix, NULL, width, width}, NULL, 0, to_hidden, ahead);
        for (size row = 0; row < 16 * count; row += 64)
            add_product(kept + row * width, gathered + row * width, least(64, 16 * count - row), width, starts, spare, to_mix);
        for (size n = 0; n < count; n++)
            gradient_to_points(to_hidden + 16 * n * width, kept + 16 * n * width, width, to_points + n * width, to_value_bias);
        transform_tiles(in, *shape, first, count, gathered, points);
        for (size point = 0; point < 36; point++) {
            float *inputs = points + point * apart, *outputs = to_points + point * apart;
            add_product(inputs, outputs, count, width, starts, spare, to_weights + point * square);
            Matrix matrix = {value + point * square, NULL, width, width};
            multiply(&(Inputs){outputs, width, NULL}, count, &matrix, NULL, 0, inputs, NOTHING);
        }
        for (size n = 0; n < count; n++) add_from_points(points + n * width, *shape, nth_tile(*shape, first + n), to_input);
    }
}

// The gradients of `modulate_cells`. `to_changes` is added to.
EXPORTED void modulate_cells_backward(
    const Shape *shape, const float *in, const float *changes, size side, const float *gradient, float *to_input,
    float *to_changes
) {
    Shape full = *shape, cells = {full.rows / side, full.columns / side, 2 * full.width};
    for (size y = 0; y < full.rows; y++) {
        for (size cell = 0; cell < cells.columns; cell++) {
            size gain = at(cells, y / side, cell), shift = gain + full.width;
            for (size x = 0, i = at(full, y, cell * side); x < side; x++) {
                for (size c = 0; c < full.width; c += LANES, i += LANES) {
                    AT(to_input + i) = AT(gradient + i) * (1 + AT(changes + gain + c));
                    AT(to_changes + gain + c) += AT(gradient + i) * AT(in + i);
                    AT(to_changes + shift + c) += AT(gradient + i);
                }
            }
        }
    }
}
