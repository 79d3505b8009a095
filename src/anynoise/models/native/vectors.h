// Vectors of floats as wide as the compiler's target, and the matrix product that every layer is made of.

#include <stddef.h>

#if defined(__AVX512F__)
enum { LANES = 16, MOST_VECTORS = 4 };
#elif defined(__AVX2__)
enum { LANES = 8, MOST_VECTORS = 2 };
#elif defined(__aarch64__)
enum { LANES = 4, MOST_VECTORS = 4 };
#else
enum { LANES = 4, MOST_VECTORS = 2 };
#endif
// The sums of ROWS × MOST_VECTORS stay in registers.
enum { ROWS = 6 };

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef ptrdiff_t size;
typedef float vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int mask __attribute__((vector_size(4 * LANES)));

#define AT(pointer) (*(vector *)(pointer))

static const vector ZERO = {0};

INLINE size least(size a, size b) { return a < b ? a : b; }

INLINE vector larger(vector a, vector b) {
    mask first = a > b;
    return (vector)((first & (mask)a) | (~first & (mask)b));
}

INLINE vector sigmoid(vector x) {
    // exp(−x) is 2^whole × 2^rest. Adding 1.5 × 2^23 rounds, and leaves the integer in the low bits.
    vector power = larger(-larger(x * 1.442695041f, ZERO - 60), ZERO - 60);
    vector rounded = power + 12582912.0f;
    vector rest = (power - (rounded - 12582912.0f)) * 0.693147181f;
    vector series = ZERO + 1;
    UNROLLED for (int term = 7; term; term--) series = 1 + series * rest * (1.0f / term);
    return 1 / (1 + series * (vector)((((mask)rounded + 127) & 255) << 23));
}

// Weights are (depth, width), and width is a multiple of 16. Bias may be NULL.
typedef struct {
    const float *weights, *bias;
    size depth, width;
} Matrix;

// A pixel's inputs lie `step` after those of the one before: at `taps`, or, if that is NULL,
// side by side and a multiple of 4.
typedef struct {
    const float *first;
    size step;
    const size *taps;
} Inputs;

// Memory that will soon be needed. Fetching a line now and then hides the wait behind the arithmetic.
typedef struct {
    const float *next, *end;
} Ahead;

static const Ahead NOTHING = {0};

// `whole` says that the pixels are a multiple of ROWS.
INLINE void multiply_panel(
    int vectors, int whole, const size *taps, size column, const Inputs *in, size pixels, const Matrix *matrix,
    const float *plus, int relu, float *out, Ahead ahead
) {
    size depth = matrix->depth, width = matrix->width;
    for (size pixel = 0; pixel < pixels; pixel += ROWS) {
        vector sums[ROWS][MOST_VECTORS];
        size last = whole ? pixel + ROWS : pixels - 1;
        const float *rows[ROWS], *weights = matrix->weights + column;
        UNROLLED for (int r = 0; r < ROWS; r++) {
            // Rows past the end repeat the last one, which spares a loop for the remainder.
            rows[r] = in->first + least(pixel + r, last) * in->step;
            UNROLLED for (int v = 0; v < vectors; v++)
                sums[r][v] = matrix->bias ? AT(matrix->bias + column + v * LANES) : ZERO;
        }
        int together = taps ? 1 : 4;
        for (size first = 0; first < depth; first += together) {
            if (first % 4 == 0 && ahead.next < ahead.end) {
                __builtin_prefetch(ahead.next, 0, 2);
                ahead.next += 16;
            }
            UNROLLED for (int k = 0; k < together; k++, weights += width) {
                UNROLLED for (int r = 0; r < ROWS; r++) {
                    float input = rows[r][taps ? taps[first] : first + k];
                    UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] += input * AT(weights + v * LANES);
                }
            }
        }
#define EACH_SUM UNROLLED for (int r = 0; r < ROWS; r++) UNROLLED for (int v = 0; v < vectors; v++)
#define PLACE (least(pixel + r, last) * width + column + v * LANES)
        if (plus) EACH_SUM sums[r][v] += AT(plus + PLACE);
        if (relu) EACH_SUM sums[r][v] = larger(sums[r][v], ZERO);
        EACH_SUM AT(out + PLACE) = sums[r][v];
    }
}

// out = in × matrix + plus, as (pixels, width). `plus` may be NULL, but not `out` itself.
static __attribute__((noinline)) void multiply(
    const Inputs *in, size pixels, const Matrix *matrix, const float *plus, int relu, float *out, Ahead ahead
) {
    for (size column = 0; column < matrix->width; column += MOST_VECTORS * LANES) {
        size vectors = least(MOST_VECTORS, (matrix->width - column) / LANES);
        // Each case gets a loop of its own, in which these are constants.
        UNROLLED for (int count = 1; count <= MOST_VECTORS; count++) {
            if (count != vectors) continue;
            if (in->taps) multiply_panel(count, 0, in->taps, column, in, pixels, matrix, plus, relu, out, ahead);
            else multiply_panel(count, 0, NULL, column, in, pixels, matrix, plus, relu, out, ahead);
        }
        ahead.end = ahead.next;
    }
}

// For a square matrix whose width the caller makes a constant, and a multiple of ROWS pixels.
INLINE void multiply_square(
    size width, const float *in, size pixels, const Matrix *given, const float *plus, float *out, Ahead ahead
) {
    Inputs inputs = {in, width, NULL};
    Matrix matrix = {given->weights, given->bias, width, width};
    size column = 0, panel = MOST_VECTORS * LANES;
    for (; column + panel <= width; column += panel, ahead.end = ahead.next)
        multiply_panel(MOST_VECTORS, 1, NULL, column, &inputs, pixels, &matrix, plus, 0, out, ahead);
    if (column < width)
        multiply_panel(width % panel / LANES, 1, NULL, column, &inputs, pixels, &matrix, plus, 0, out, ahead);
}

// As `multiply`, for a block's square matrices. With their usual widths every address is a constant.
static __attribute__((noinline)) void multiply_in_block(
    const float *in, size pixels, const Matrix *matrix, const float *plus, float *out, Ahead ahead
) {
    switch (pixels % ROWS ? 0 : matrix->width) {
        case 32: multiply_square(32, in, pixels, matrix, plus, out, ahead); break;
        case 48: multiply_square(48, in, pixels, matrix, plus, out, ahead); break;
        case 64: multiply_square(64, in, pixels, matrix, plus, out, ahead); break;
        case 96: multiply_square(96, in, pixels, matrix, plus, out, ahead); break;
        default: multiply(&(Inputs){in, matrix->width, NULL}, pixels, matrix, plus, 0, out, ahead);
    }
}
