/* What the command line says about the columns of data files. All of it is public. */
#ifndef SRC_CLI_TABLE_OPTIONS_H
#define SRC_CLI_TABLE_OPTIONS_H

#include <stdbool.h>

typedef struct {
    const char *id, *target;      /* column names, or NULL */
    const char *classes, *ignore; /* "A,B,...", or NULL */
    bool join_columns;
} table_options;

#endif
