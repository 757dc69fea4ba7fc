#include "tests/cuda/choose_module.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Relative to the program, which may have been copied to a machine with a GPU. */
void choose_module(const char *name) {
    char program[PATH_MAX] = {0};
    cr_assert_gt(readlink("/proc/self/exe", program, sizeof program - 1), 0);
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%.*s/cuda/%s", (int)(strrchr(program, '/') - program), program,
             name);
    cr_assert_eq(setenv("TACIT_CUDA_MODULE", path, 1), 0);
}

cuda_model_state *choose_model(void) {
    if (!HAVE_CUDA_MODULE) {
        cr_skip_test("built without a CUDA toolkit");
    }
    choose_module("libcuda_model.so");
    void *handle = dlopen(getenv("TACIT_CUDA_MODULE"), RTLD_NOW);
    cr_assert_not_null(handle, "%s", dlerror());
    return dlsym(handle, CUDA_MODEL_SYMBOL);
}
