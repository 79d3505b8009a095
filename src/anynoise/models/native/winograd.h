// Winograd's F(4 × 4, 3 × 3) takes a quarter of the multiplications. It evaluates at 0, ±A, ±B and
// infinity; these points round less than the usual 1 and 2. kernels.py transforms the weights to match.

#define A 0.707106781f
#define B 1.414213562f

INLINE void to_points(const vector d[6], vector *out, size step) {
    vector even_a = d[4] - 2 * d[2], odd_a = d[3] - 2 * d[1];
    vector even_b = d[4] - 0.5f * d[2], odd_b = d[3] - 0.5f * d[1];
    out[0] = d[0] - 2.5f * d[2] + d[4];
    out[step] = even_a + A * odd_a;
    out[2 * step] = even_a - A * odd_a;
    out[3 * step] = even_b + B * odd_b;
    out[4 * step] = even_b - B * odd_b;
    out[5 * step] = d[1] - 2.5f * d[3] + d[5];
}

INLINE void from_points(const vector *m, size step, vector out[4]) {
    vector even_a = m[step] + m[2 * step], odd_a = m[step] - m[2 * step];
    vector even_b = m[3 * step] + m[4 * step], odd_b = m[3 * step] - m[4 * step];
    out[0] = m[0] + even_a + even_b;
    out[1] = A * odd_a + B * odd_b;
    out[2] = 0.5f * even_a + 2 * even_b;
    out[3] = 0.5f * A * odd_a + 2 * B * odd_b + m[5 * step];
}

// The transposes of those two, which carry gradients back through them.
INLINE void back_from_points(const vector *g, size step, vector d[6]) {
    vector even_a = g[step] + g[2 * step], odd_a = A * (g[step] - g[2 * step]);
    vector even_b = g[3 * step] + g[4 * step], odd_b = B * (g[3 * step] - g[4 * step]);
    d[0] = g[0];
    d[1] = g[5 * step] - 2 * odd_a - 0.5f * odd_b;
    d[2] = -2.5f * g[0] - 2 * even_a - 0.5f * even_b;
    d[3] = odd_a + odd_b - 2.5f * g[5 * step];
    d[4] = g[0] + even_a + even_b;
    d[5] = g[5 * step];
}

INLINE void back_to_points(const vector g[4], vector *m, size step) {
    vector even_a = g[0] + 0.5f * g[2], odd_a = A * (g[1] + 0.5f * g[3]);
    vector even_b = g[0] + 2 * g[2], odd_b = B * (g[1] + 2 * g[3]);
    m[0] = g[0];
    m[step] = even_a + odd_a;
    m[2 * step] = even_a - odd_a;
    m[3 * step] = even_b + odd_b;
    m[4 * step] = even_b - odd_b;
    m[5 * step] = g[3];
}

// 6 × 6 pixels become 36 points, `apart` floats from each other.
INLINE void transform_tile(const float *in, size row_step, size width, float *points, size apart) {
    for (size c = 0; c < width; c += LANES) {
        vector half[6][6], line[6];
        for (int y = 0; y < 6; y++) {
            UNROLLED for (int x = 0; x < 6; x++) line[x] = AT(in + y * row_step + x * width + c);
            to_points(line, &half[0][y], 6);
        }
        for (int x = 0; x < 6; x++) to_points(half[x], &AT(points + 6 * x * apart + c), apart / LANES);
    }
}

// 36 points become 4 × 4 pixels, with their bias and ReLU.
INLINE void restore_tile(
    const float *points, size apart, size width, const float *bias, float *out, size row_step
) {
    for (size c = 0; c < width; c += LANES) {
        vector half[6][4], line[4];
        for (int x = 0; x < 6; x++) from_points(&AT(points + 6 * x * apart + c), apart / LANES, half[x]);
        for (int y = 0; y < 4; y++) {
            from_points(&half[0][y], 4, line);
            UNROLLED for (int x = 0; x < 4; x++)
                AT(out + y * row_step + x * width + c) = larger(line[x] + AT(bias + c), ZERO);
        }
    }
}
