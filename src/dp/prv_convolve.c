#include "src/dp/prv_convolve.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Coefficients below e to this are dropped, since subnormal numbers are slow. */
#define LOG_NEGLIGIBLE (-120.0)
enum { ROOTS_PER_BLOCK = 256 };

typedef struct {
    long double re, im;
} complex_number;

typedef struct {
    double log_size; /* bounds both the exact and the computed coefficient */
    double error;    /* as a share of that bound */
} coefficient_bound;

struct convolution {
    int64_t size;
    complex_number *roots, *factor, *product;
    coefficient_bound *bounds;
};

static inline complex_number times_complex(complex_number a, complex_number b) {
    return (complex_number){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static complex_number root_of_unity(int64_t index, int64_t size) {
    long double angle = -2 * M_PIl * (long double)index / (long double)size;
    return (complex_number){cosl(angle), sinl(angle)};
}

convolution *convolution_new(int64_t size) {
    convolution *sum = malloc(sizeof *sum);
    if (!sum) {
        return NULL;
    }
    *sum = (convolution){.size = size,
                         .roots = calloc((size_t)size / 2, sizeof *sum->roots),
                         .factor = calloc((size_t)size, sizeof *sum->factor),
                         .product = calloc((size_t)size, sizeof *sum->product),
                         .bounds = calloc((size_t)size, sizeof *sum->bounds)};
    if (!sum->roots || !sum->factor || !sum->product || !sum->bounds) {
        convolution_free(sum);
        return NULL;
    }
    for (int64_t i = 0; i < size / 2; i++) {
        int64_t within = i % ROOTS_PER_BLOCK;
        sum->roots[i] = within == i || within == 0
                            ? root_of_unity(i, size)
                            : times_complex(sum->roots[i - within], sum->roots[within]);
    }
    for (int64_t i = 0; i < size; i++) {
        sum->product[i].re = 1;
    }
    return sum;
}

void convolution_free(convolution *sum) {
    if (sum) {
        free(sum->roots);
        free(sum->factor);
        free(sum->product);
        free(sum->bounds);
        free(sum);
    }
}

/* Leaves the coefficients in bit-reversed order, which is how `inverse` takes them. */
static void forward(complex_number *x, int64_t size, const complex_number *roots, int64_t stride) {
    int64_t half = size / 2;
    for (int64_t i = 0; i < half; i++) {
        complex_number a = x[i], b = x[half + i];
        x[i] = (complex_number){a.re + b.re, a.im + b.im};
        x[half + i] = times_complex((complex_number){a.re - b.re, a.im - b.im}, roots[i * stride]);
    }
    if (half > 1) {
        forward(x, half, roots, 2 * stride);
        forward(x + half, half, roots, 2 * stride);
    }
}

static void inverse(complex_number *x, int64_t size, const complex_number *roots, int64_t stride) {
    int64_t half = size / 2;
    if (half > 1) {
        inverse(x, half, roots, 2 * stride);
        inverse(x + half, half, roots, 2 * stride);
    }
    for (int64_t i = 0; i < half; i++) {
        complex_number root = {roots[i * stride].re, -roots[i * stride].im};
        complex_number a = x[i], b = times_complex(x[half + i], root);
        x[i] = (complex_number){a.re + b.re, a.im + b.im};
        x[half + i] = (complex_number){a.re - b.re, a.im - b.im};
    }
}

/* Bounds a transform's error twice over: in each coefficient, relative to the input's sum, and in
 * Euclidean norm, relative to the output's. A stage adds under 3 LDBL_EPSILON by its arithmetic,
 * and under 9 by its root. */
static double transform_error(int64_t size) {
    return 12 * (double)LDBL_EPSILON * log2((double)size);
}

static complex_number power(complex_number base, int64_t exponent) {
    complex_number result = base;
    for (int bit = 62 - __builtin_clzll((uint64_t)exponent); bit >= 0; bit--) {
        result = times_complex(result, result);
        if (exponent >> bit & 1) {
            result = times_complex(result, base);
        }
    }
    return result;
}

void convolution_add(convolution *sum, const long double *masses, int64_t times) {
    for (int64_t i = 0; i < sum->size; i++) {
        sum->factor[i] = (complex_number){masses[i], 0};
    }
    forward(sum->factor, sum->size, sum->roots, 1);
    /* The products below round no worse than if each copy were off by this much more. */
    double error = transform_error(sum->size) + 4 * (double)LDBL_EPSILON;
    for (int64_t i = 0; i < sum->size; i++) {
        complex_number value = sum->factor[i];
        long double size = sqrtl(value.re * value.re + value.im * value.im) + error;
        coefficient_bound *bound = &sum->bounds[i];
        bound->log_size +=
            (double)times * (size > 0.5 ? log1p((double)(size - 1)) : log((double)size));
        bound->error += (double)times * error / (double)size;
        if (bound->log_size < LOG_NEGLIGIBLE) {
            sum->product[i] = (complex_number){0, 0};
            bound->error = 1;
        } else {
            sum->product[i] = times_complex(sum->product[i], power(value, times));
        }
    }
}

double convolution_finish(convolution *sum, long double *masses) {
    inverse(sum->product, sum->size, sum->roots, 1);
    double inverse_error = transform_error(sum->size), squares = 0, squared_errors = 0;
    for (int64_t i = 0; i < sum->size; i++) {
        masses[i] = sum->product[i].re / (long double)sum->size;
        double square = exp(2 * fmax(sum->bounds[i].log_size, LOG_NEGLIGIBLE));
        squares += square;
        squared_errors += square * sum->bounds[i].error * sum->bounds[i].error;
    }
    return 1.01 * (sqrt(squared_errors) + inverse_error * sqrt(squares)) / sqrt((double)sum->size);
}
