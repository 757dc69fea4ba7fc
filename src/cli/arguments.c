#include "src/cli/arguments.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpc/error.h"
#include "src/cli/terminal.h"

bool usage_error(const settings *given, const char *format, ...) {
    char problem[2 * ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    return say("%s (see 'tacit %s --help')", problem, given->command_name);
}

/* The number, or -1 unless it is all digits and within the bounds. */
static int64_t whole_number(const char *text, int64_t least, int64_t most) {
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    bool digits = *text >= '0' && *text <= '9' && !*end && !errno;
    return digits && number >= least && number <= most ? number : -1;
}

static const char *parse_file(file_argument *file, const char *text) {
    const char *at = strrchr(text, '@');
    bool public = at && strcmp(at + 1, "all") == 0;
    int64_t owner = at ? whole_number(at + 1, 0, TACIT_MAX_PARTIES - 1) : -1;
    if (!public && owner < 0) {
        return "a file and its party, as FILE@0 to FILE@15 or FILE@all";
    }
    if (at == text || at[-1] == '=') {
        return "a file before the '@'";
    }
    file->owner = public ? TACIT_ALL : (int)owner;
    file->text = strndup(text, (size_t)(at - text));
    return file->text ? NULL : "more memory";
}

static const char *append_file(file_arguments *files, const char *text) {
    file_argument *items = realloc(files->items, (files->count + 1) * sizeof *items);
    if (!items) {
        return "more memory";
    }
    files->items = items;
    const char *need = parse_file(&items[files->count], text);
    files->count += !need;
    return need;
}

static const char *parse_model(settings *given, const char *text) {
    return parse_file(&given->model, text);
}

static const char *parse_input(settings *given, const char *text) {
    return append_file(&given->inputs, text);
}

static const char *parse_output(settings *given, const char *text) {
    return append_file(&given->outputs, text);
}

static const char *parse_batch(settings *given, const char *text) {
    given->batch = whole_number(text, 1, INT32_MAX);
    return given->batch < 0 ? "a whole number from 1 to 2147483647" : NULL;
}

static const char *parse_parties(settings *given, const char *text) {
    given->parties = (int)whole_number(text, 1, TACIT_MAX_PARTIES);
    given->parties_given = true;
    return given->parties < 0 ? "a whole number from 2 to 16" : NULL;
}

static const char *parse_device(settings *given, const char *text) {
    bool cuda = strcmp(text, "cuda") == 0;
    given->options.device = cuda ? TACIT_DEVICE_CUDA : TACIT_DEVICE_CPU;
    return cuda || strcmp(text, "cpu") == 0 ? NULL : "cpu or cuda";
}

static const char *parse_frac_bits(settings *given, const char *text) {
    int64_t bits = whole_number(text, 8, 24);
    given->options.frac_bits = (uint32_t)bits;
    return bits < 0 ? "a whole number from 8 to 24" : NULL;
}

static const char *parse_threads(settings *given, const char *text) {
    int64_t threads = whole_number(text, 1, 1024);
    given->options.threads = (uint32_t)threads;
    return threads < 0 ? "a whole number from 1 to 1024" : NULL;
}

static const char *parse_timeout(settings *given, const char *text) {
    char *end;
    double seconds = strtod(text, &end);
    given->options.timeout_seconds = seconds;
    return !*end && seconds >= 0.1 && seconds <= 1e6 ? NULL : "seconds, from 0.1 to 1000000";
}

static const char *parse_simulate(settings *given, const char *text) {
    (void)text;
    given->simulate = true;
    return NULL;
}

static const char *parse_report(settings *given, const char *text) {
    given->report = text;
    return *text ? NULL : "a file";
}

enum { INFER = COMMAND_INFER, INSPECT = COMMAND_INSPECT, LAUNCH = COMMAND_LAUNCH };

const flag flags[] = {
    {"--model", "FILE@P", INFER, false, parse_model, "the ONNX model, and who owns it"},
    {"--input", "[NAME=]FILE@P", INFER, true, parse_input,
     "a .npy input; the same one twice joins by rows"},
    {"--output", "[NAME=]FILE@P", INFER, true, parse_output, "a .npy output, and who receives it"},
    {"--batch", "N", INFER, false, parse_batch, "rows at a time (64, or fewer for large rows)"},
    {"--batch", "N", INSPECT, false, parse_batch, "rows to predict for (1, or the model's batch)"},
    {"--parties", "N", INFER, false, parse_parties, "2 to 16 (the highest P + 1, and at least 2)"},
    {"--parties", "N", INSPECT | LAUNCH, false, parse_parties, "2 to 16 (2)"},
    {"--device", "cpu|cuda", INFER | LAUNCH, false, parse_device, "where to compute (cpu)"},
    {"--frac-bits", "F", INFER | INSPECT, false, parse_frac_bits, "fraction bits, 8 to 24 (16)"},
    {"--threads", "N", INFER | LAUNCH, false, parse_threads,
     "for each process (its share of the cores)"},
    {"--timeout", "SECONDS", INFER | LAUNCH, false, parse_timeout,
     "how long a peer may be silent (60)"},
    {"--simulate", NULL, INFER, false, parse_simulate,
     "one process, in the clear, checking all ranges"},
    {"--report", "FILE", INFER, false, parse_report, "write time, rounds and traffic as JSON"},
    {0},
};

static const flag *find_flag(command_kind command, const char *word) {
    size_t length = strcspn(word, "=");
    for (const flag *candidate = flags; candidate->name; candidate++) {
        if (candidate->commands & command && strlen(candidate->name) == length &&
            strncmp(candidate->name, word, length) == 0) {
            return candidate;
        }
    }
    return NULL;
}

/* Moves *word on if the flag's value is the next word. */
static bool parse_flag(settings *given, command_kind command, char ***word, uint64_t *seen) {
    const flag *found = find_flag(command, **word);
    if (!found) {
        return usage_error(given, "%s has no option '%s'", given->command_name, **word);
    }
    uint64_t bit = UINT64_C(1) << (found - flags);
    if (*seen & bit && !found->repeats) {
        return usage_error(given, "%s is given twice", found->name);
    }
    *seen |= bit;

    const char *value = strchr(**word, '=');
    if (value && !found->value) {
        return usage_error(given, "%s takes no value", found->name);
    }
    if (value) {
        value++;
    } else if (found->value) {
        value = *++*word;
        if (!value || strncmp(value, "--", 2) == 0) {
            return usage_error(given, "%s needs a value: %s %s", found->name, found->name,
                               found->value);
        }
    }
    const char *need = found->parse(given, value);
    return !need || usage_error(given, "%s needs %s, not '%s'", found->name, need, value);
}

static bool parse_operand(settings *given, command_kind command, const char *word) {
    if (command == COMMAND_INFER) {
        return usage_error(given, "'%s' needs an option before it, such as --input", word);
    }
    if (given->model.text) {
        return usage_error(given, "inspect takes one model, and '%s' is a second", word);
    }
    given->model.text = strdup(word);
    return given->model.text || say("out of memory");
}

static int highest_owner(const file_arguments *files, int highest) {
    for (size_t i = 0; i < files->count; i++) {
        highest = files->items[i].owner > highest ? files->items[i].owner : highest;
    }
    return highest;
}

static bool check_complete(settings *given, command_kind command) {
    const char *missing = NULL;
    if (command == COMMAND_LAUNCH) {
        missing = given->program ? NULL : "a program: tacit launch -- ./app";
    } else if (command == COMMAND_INSPECT) {
        missing = given->model.text ? NULL : "a model: tacit inspect net.onnx";
    } else if (!given->model.text) {
        missing = "a model: --model net.onnx@0";
    } else if (!given->inputs.count) {
        missing = "an input: --input x.npy@1";
    } else if (!given->outputs.count) {
        missing = "an output: --output y.npy@1";
    }
    if (missing) {
        return usage_error(given, "%s needs %s", given->command_name, missing);
    }

    int highest = highest_owner(&given->outputs, highest_owner(&given->inputs, given->model.owner));
    if (!given->parties_given) {
        given->parties = highest < 2 ? 2 : highest + 1;
    }
    if (given->parties == 1 && !given->simulate) {
        return usage_error(given, "one party has nobody to keep secrets from; use --parties 2 or "
                                  "more, or 'tacit infer --simulate'");
    }
    if (highest >= given->parties) {
        return usage_error(given, "@%d needs --parties %d or more, since parties count from 0",
                           highest, highest + 1);
    }
    return true;
}

bool settings_parse(settings *given, command_kind command, char **argv) {
    *given = (settings){.command_name = argv[1], .argv = argv, .options = *TACIT_OPTIONS()};
    uint64_t seen = 0;
    bool flags_ended = false;
    for (char **word = argv + 2; *word && !given->program; word++) {
        if (flags_ended || **word != '-') {
            if (command == COMMAND_LAUNCH) {
                given->program = word;
            } else if (!parse_operand(given, command, *word)) {
                return false;
            }
        } else if (strcmp(*word, "--") == 0) {
            flags_ended = true;
        } else if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0) {
            given->help = true;
            return true;
        } else if (!parse_flag(given, command, &word, &seen)) {
            return false;
        }
    }
    return check_complete(given, command);
}

static void free_files(file_arguments *files) {
    for (size_t i = 0; i < files->count; i++) {
        free(files->items[i].text);
    }
    free(files->items);
}

void settings_free(settings *given) {
    free(given->model.text);
    free_files(&given->inputs);
    free_files(&given->outputs);
}

const char *file_argument_after_name(const file_argument *file) {
    const char *equals = strchr(file->text, '=');
    return equals ? equals + 1 : file->text;
}

bool file_argument_may_be_unnamed(const file_argument *file) {
    return file->text[strcspn(file->text, "=/")] != '=';
}
