#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/io/output_file.h"
#include "tests/io/scratch.h"

TestSuite(output_file, .init = scratch_enter, .fini = scratch_leave, .timeout = 60);

/* The linker sends the library's openat here, to stand in for a file system such as NFS. */
static bool without_tmpfile;
int __real_openat64(int folder, const char *path, int flags, ...);
int __wrap_openat64(int folder, const char *path, int flags, ...);

static int tmpfiles_refused;

int __wrap_openat64(int folder, const char *path, int flags, ...) {
    bool nameless = (flags & O_TMPFILE) == O_TMPFILE;
    if (nameless && without_tmpfile) {
        tmpfiles_refused++;
        errno = EOPNOTSUPP;
        return -1;
    }
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = nameless || flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return __real_openat64(folder, path, flags, mode);
}

static output_file *start(const char *path, const char *text) {
    mpc_error error = {0};
    output_file *file = output_open(path, &error);
    cr_assert(file && output_write(file, text, strlen(text), &error), "%s", error.message);
    return file;
}

static void commit(output_file *file) {
    mpc_error error = {0};
    cr_assert(output_commit(file, &error), "%s", error.message);
    output_close(file);
}

static mode_t mode_of(const char *path) {
    struct stat status;
    cr_assert(lstat(path, &status) == 0);
    return status.st_mode;
}

static void expect_whole_or_nothing(void) {
    umask(0);
    output_file *file = start("y", "first");
    cr_expect_str_eq(scratch_listing(), "");
    commit(file);
    cr_expect_eq(mode_of("y"), S_IFREG | 0600);

    output_close(start("y", "dropped"));
    file = start("y", "second");
    small_file before = read_file("y");
    cr_expect_str_eq(before.bytes, "first");
    cr_expect_str_eq(scratch_listing(), "y ");

    cr_assert(chmod("y", 0644) == 0);
    commit(file);
    small_file after = read_file("y");
    cr_expect_str_eq(after.bytes, "second");
    cr_expect_eq(mode_of("y"), S_IFREG | 0600);
    cr_expect_str_eq(scratch_listing(), "y ");
}

Test(output_file, has_no_name_until_it_is_whole) {
    expect_whole_or_nothing();
}

Test(output_file, has_no_name_until_it_is_whole_without_o_tmpfile) {
    without_tmpfile = true;
    expect_whole_or_nothing();
    cr_expect_eq(tmpfiles_refused, 3);
}

Test(output_file, a_failed_commit_leaves_nothing) {
    output_file *file = start("y", "text");
    cr_assert(mkdir("y", 0700) == 0);
    mpc_error error = {0};
    cr_expect_not(output_commit(file, &error));
    output_close(file);
    cr_expect_str_eq(scratch_listing(), "y ");
}

Test(output_file, a_failed_write_is_reported) {
    output_file *file = start("y", "");
    struct rlimit before;
    signal(SIGXFSZ, SIG_IGN);
    cr_assert(getrlimit(RLIMIT_FSIZE, &before) == 0);
    cr_assert(setrlimit(RLIMIT_FSIZE, &(struct rlimit){2, before.rlim_max}) == 0);
    mpc_error error = {0};
    bool written = output_write(file, "text", 4, &error);
    setrlimit(RLIMIT_FSIZE, &before);
    cr_expect_not(written);
    expect_text(error.message, "y cannot be written: File too large");
    output_close(file);
}

Test(output_file, what_cannot_be_written_fails_at_once) {
    cr_assert(mkdir("folder", 0700) == 0 && symlink("loop", "loop") == 0);
    char own[32]; /* a descriptor that was not inherited */
    snprintf(own, sizeof own, "/dev/fd/%d", open("own", O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    const char *paths[] = {"absent/y", "folder", "folder/", "absent/", "loop", "own/y", own};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        mpc_error error = {0};
        cr_expect_null(output_open(paths[i], &error), "%s", paths[i]);
        expect_text(error.message, paths[i]);
        expect_no_text(error.for_peers, paths[i]);
    }
}

Test(output_file, a_link_is_followed_and_kept) {
    cr_assert(mkdir("folder", 0700) == 0 && symlink("../target", "folder/link") == 0);
    commit(start("folder/link", "new"));
    commit(start("folder/link", "newer"));
    cr_expect(S_ISLNK(mode_of("folder/link")));
    small_file target = read_file("target");
    cr_expect_str_eq(target.bytes, "newer");
}

Test(output_file, a_pipe_gets_nothing_until_the_commit) {
    cr_assert(mkfifo("pipe", 0600) == 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    output_file *file = start("pipe", "text");
    char got[8] = "";
    cr_expect_eq(read(reader, got, sizeof got), 0);
    commit(file);
    cr_expect_eq(read(reader, got, sizeof got), 4);
    cr_expect_str_eq(got, "text");
    cr_expect(S_ISFIFO(mode_of("pipe")));
}

Test(output_file, an_inherited_descriptor_is_written_where_it_stands) {
    int fd = open("log", O_WRONLY | O_CREAT, 0600);
    cr_assert(write(fd, "a", 1) == 1);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fd);
    commit(start(path, "b"));
    cr_assert(write(fd, "c", 1) == 1);
    small_file log = read_file("log");
    cr_expect_str_eq(log.bytes, "abc");
}

Test(output_file, knows_one_file_by_any_of_its_names) {
    write_file("x", "", 0);
    cr_assert(link("x", "hard") == 0 && symlink("new", "soft") == 0 && mkdir("d", 0700) == 0);
    cr_expect(output_would_replace("d/../x", "x"));
    cr_expect(output_would_replace("hard", "x"));
    cr_expect(output_would_replace("./new", "new"));
    cr_expect(output_would_replace("soft", "new"));
    cr_expect_not(output_would_replace("new", "x"));
    cr_expect_not(output_would_replace("d/new", "new"));
    cr_expect_not(output_would_replace("/dev/null", "/dev/null"));
}
