/* Gives columns mean 0 and deviation 1 over the rows of several owners, and opens nothing. */
#ifndef SRC_NN_POOLED_STATISTICS_H
#define SRC_NN_POOLED_STATISTICS_H

#include "tacit/tensor.h"

/* What an owner knows of its block of the table. Two blocks have the same columns or none in
 * common. */
typedef struct {
    int owner; /* a rank or TACIT_ALL */
    int64_t rows, first_column, columns;
    const double *means, *deviations; /* of each column, dividing by `rows`; at the owner only */
} block_moments;

/* Each tensor has the shape of one row, and belongs to the party. */
typedef struct {
    tacit_tensor mean, factor; /* at fine scales: good for opening, but not for products */
    tacit_tensor centre, shift, mantissa;
} standardizer;

/* Records the pooled statistics of a table of `rows` rows. As in scikit-learn, a constant column
 * gets the factor 1; so does one that varies by less than the last fraction bit. */
standardizer standardizer_fit(tacit_party *party, const block_moments *blocks, size_t count,
                              int64_t rows, tacit_shape row_shape);
TACIT_MUST_CHECK tacit_status standardizer_compute(const standardizer *fitted);
/* (x - mean) * factor, for x of any number of rows. */
tacit_tensor standardizer_apply(const standardizer *fitted, tacit_tensor x);

#endif
