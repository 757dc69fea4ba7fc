/* Checks ring products on the GPU against the CPU, and times both. scripts/gpu-check runs this. */
#include <stdio.h>
#include <string.h>

#include "mpc/device/device.h"
#include "tacit/party.h"
#include "tests/cuda/trial.h"

static bool time_products(mpc_backend *gpu) {
    const struct {
        const char *name;
        mpc_product product;
    } rows[] = {
        {"matmul 2048 x 2048 x 2048", plain_matmul(2048, 2048, 2048)},
        {"matmul 1 x 4096 x 4096", plain_matmul(1, 4096, 4096)},
        {"dot of 2^21", plain_matmul(1, 1 << 21, 1)},
        {"conv 7x7/2, 3 to 64, 224^2", square_conv(PRODUCT_CONV, 1, 1, 3, 64, 224, 7, 2)},
        {"conv 3x3, 512, 7^2", square_conv(PRODUCT_CONV, 1, 1, 512, 512, 7, 3, 1)},
        {"conv 3x3, 64, 8 x 56^2", square_conv(PRODUCT_CONV, 8, 1, 64, 64, 56, 3, 1)},
        {"  its input gradient", square_conv(PRODUCT_CONV_INPUT, 8, 1, 64, 64, 56, 3, 1)},
        {"  its weight gradient", square_conv(PRODUCT_CONV_WEIGHT, 8, 1, 64, 64, 56, 3, 1)},
        {"depthwise 3x3, 144, 56^2", square_conv(PRODUCT_CONV, 1, 144, 144, 144, 56, 3, 1)},
    };
    bool all_agree = true;
    printf("%-28s %6s %10s %12s %12s\n", "product", "bits", "GPU ms", "GPU Gmul/s", "1 core ms");
    for (size_t i = 0; i < sizeof rows / sizeof *rows && !error_failed(&gpu->error); i++) {
        trial_outcome outcome = run_trial(gpu, (trial){rows[i].product, .timed_runs = 11});
        product_sizes sizes;
        product_measure(&rows[i].product, &sizes);
        printf("%-28s %6s %10.3f %12.1f %12.1f\n", rows[i].name, outcome.agrees ? "same" : "WRONG",
               outcome.median_seconds * 1e3,
               (double)sizes.result * (double)sizes.depth / outcome.median_seconds * 1e-9,
               outcome.cpu_seconds * 1e3);
        all_agree = all_agree && outcome.agrees;
    }
    printf("%s\n", all_agree ? "all equal the CPU's" : "some differ from the CPU's");
    return all_agree;
}

int main(int argc, char **argv) {
    mpc_error error = {0};
    mpc_backend *gpu = device_open(TACIT_DEVICE_CUDA, 1, &error);
    if (!gpu) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    bool open_only = argc > 1 && strcmp(argv[1], "--open-only") == 0;
    bool passed = open_only || time_products(gpu);
    if (error_failed(&gpu->error)) {
        fprintf(stderr, "%s\n", gpu->error.message);
    }
    gpu->destroy(gpu);
    return !passed;
}
