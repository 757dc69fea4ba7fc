#include <stdio.h>

#include "src/cli/commands.h"

void print_overview(void) {
    puts("Tacit runs a neural network on data that its parties may not show each other.\n"
         "\n"
         "Usage: tacit COMMAND [OPTIONS]\n"
         "\n"
         "Commands:\n"
         "  infer     run an ONNX model on private inputs\n"
         "  inspect   show a model's operators, what becomes public, and what a run costs\n"
         "  launch    run a program that uses libtacit as several parties, with a dealer\n"
         "\n"
         "Examples:\n"
         "  tacit infer --model net.onnx@0 --input x.npy@1 --output y.npy@1\n"
         "  tacit inspect net.onnx\n"
         "  tacit launch --parties 3 -- ./app\n"
         "\n"
         "'tacit COMMAND --help' lists a command's options; 'tacit --version' gives the version.\n"
         "The exit status is 0 on success, 2 for a wrong command line, and otherwise 1.");
}

typedef struct {
    const char *usage, *examples;
} help_page;

static const help_page infer_page = {
    "Usage: tacit infer --model FILE@P --input FILE@P... --output FILE@P... [OPTIONS]\n"
    "\n"
    "Runs an ONNX model on private inputs, with each party and the dealer as a process on\n"
    "this machine. FILE@P belongs to party P, counting from 0, and only that party opens\n"
    "it. FILE@all is public. NAME is needed if the model has several inputs or outputs.\n",
    "  Party 0 owns the model; party 1 owns the images and alone learns the result:\n"
    "    tacit infer --model net.onnx@0 --input x.npy@1 --output y.npy@1\n"
    "\n"
    "  Two clients pool their rows, and every party learns the results:\n"
    "    tacit infer --model net.onnx@0 --input a.npy@1 --input b.npy@2 --output y.npy@all\n"
    "\n"
    "  A model with two inputs:\n"
    "    tacit infer --model net.onnx@0 --input scan=scan.npy@1 --input age=age.npy@2 \\\n"
    "        --output risk=risk.npy@1 --report report.json\n"
    "\n"
    "  Check on sample data that no value leaves the fixed-point range:\n"
    "    tacit infer --simulate --model net.onnx@0 --input sample.npy@1 --output y.npy@1",
};

static const help_page inspect_page = {
    "Usage: tacit inspect MODEL [OPTIONS]\n"
    "\n"
    "Shows an ONNX model's inputs, outputs and operators, the stored values that every party\n"
    "would learn, and the predicted cost with the model at party 0 and the inputs and outputs\n"
    "at party 1. It computes nothing and contacts nobody.\n",
    "  tacit inspect net.onnx\n"
    "  tacit inspect net.onnx --parties 3 --batch 64",
};

static const help_page launch_page = {
    "Usage: tacit launch [OPTIONS] -- PROGRAM [ARGUMENTS...]\n"
    "\n"
    "Starts one copy of the program for each party, and the dealer, on this machine. Each\n"
    "copy calls tacit_join. If one process fails, all are stopped.\n",
    "  tacit launch -- ./app\n"
    "  tacit launch --parties 3 --device cuda -- ./app data.npy",
};

void print_help(command_kind command) {
    const help_page *page = command == COMMAND_INFER     ? &infer_page
                            : command == COMMAND_INSPECT ? &inspect_page
                                                         : &launch_page;
    printf("%s\nOptions, with their defaults in brackets:\n", page->usage);
    for (const flag *option = flags; option->name; option++) {
        if (option->commands & command) {
            char form[64];
            snprintf(form, sizeof form, "%s %s", option->name, option->value ? option->value : "");
            printf("  %-25s%s\n", form, option->help);
        }
    }
    printf("\nExamples:\n%s\n", page->examples);
}
