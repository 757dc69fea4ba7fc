#include "tests/io/scratch.h"

#include <criterion/criterion.h>
#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "src/io/array_reader.h"
#include "src/io/npy.h"

static char folder[] = TEST_BUILD_ROOT "/scratch-XXXXXX";

void scratch_enter(void) {
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void scratch_leave(void) {
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_listing(void) {
    static char listing[1024];
    struct dirent **entries;
    int count = scandir(".", &entries, NULL, alphasort);
    cr_assert(count >= 0);
    listing[0] = '\0';
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0) {
            size_t used = strlen(listing);
            snprintf(listing + used, sizeof listing - used, "%s ", name);
        }
        free(entries[i]);
    }
    free(entries);
    return listing;
}

small_file read_file(const char *path) {
    small_file file = {0};
    FILE *stream = fopen(path, "rb");
    cr_assert(stream, "cannot open %s", path);
    file.size = fread(file.bytes, 1, sizeof file.bytes - 1, stream);
    cr_assert(feof(stream) && fclose(stream) == 0, "cannot read all of %s", path);
    return file;
}

void write_file(const char *path, const void *bytes, size_t size) {
    FILE *stream = fopen(path, "wb");
    cr_assert(stream && fwrite(bytes, 1, size, stream) == size && fclose(stream) == 0);
}

small_array read_array(const char *path) {
    mpc_error error = {0};
    array_reader *reader = array_open(path, NULL, &error);
    cr_assert(reader, "%s", error.message);
    small_array array = {.type = array_type(reader), .shape = array_shape(reader)};
    array.count = array_count(array.shape);
    cr_assert(array.count <= sizeof array.values / sizeof *array.values);
    cr_assert(array_read(reader, 0, array_rows(array.shape), array.values, &error));
    array_close(reader);
    return array;
}

void write_array(const char *path, element_type type, tacit_shape shape, const double *values) {
    mpc_error error = {0};
    output_file *file = output_open(path, &error);
    cr_assert(file && npy_write_header(file, type, shape, &error) &&
                  npy_write_values(file, type, values, array_count(shape), &error) &&
                  output_commit(file, &error),
              "%s", error.message);
    output_close(file);
}
