/* The command line. */
#ifndef SRC_CLI_ARGUMENTS_H
#define SRC_CLI_ARGUMENTS_H

#include <stddef.h>

#include "tacit/party.h"

enum { EXIT_USAGE = 2 };

typedef enum { COMMAND_INFER = 1, COMMAND_INSPECT = 2, COMMAND_LAUNCH = 4 } command_kind;

/* [NAME=]FILE@P. Only the model can tell whether a '=' ends a name, so this keeps both. */
typedef struct {
    char *text; /* all before the last '@' */
    int owner;  /* a rank or TACIT_ALL */
} file_argument;

typedef struct {
    file_argument *items;
    size_t count;
} file_arguments;

typedef struct {
    const char *command_name;
    char **argv; /* the whole line, untouched */
    bool help;

    file_argument model;
    file_arguments inputs, outputs;
    const char *report;
    char **program; /* for launch */

    int parties;
    bool parties_given;
    int64_t batch; /* 0 for the default */
    bool simulate;
    tacit_options options;
} settings;

typedef struct {
    const char *name;
    const char *value; /* its placeholder in the help, or NULL for a switch */
    unsigned commands;
    bool repeats;
    /* Returns NULL, or what the flag needs in place of `text`. */
    const char *(*parse)(settings *given, const char *text);
    const char *help;
} flag;

/* Ends with an entry that has no name. */
extern const flag flags[];

/* Says what is wrong, if anything is. Free the settings either way. */
bool settings_parse(settings *given, command_kind command, char **argv);
void settings_free(settings *given);
/* Says what is wrong and where the help is. Returns false. */
bool usage_error(const settings *given, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* What follows the first '=', or all of it. */
const char *file_argument_after_name(const file_argument *file);
/* Whether the argument can be a path alone: it has no '=', or a '/' before the first. */
bool file_argument_may_be_unnamed(const file_argument *file);

#endif
