/* cached FILE COMMAND...: runs COMMAND while FILE is held in the page cache.
 * Reading it once beforehand is not enough on a host that reclaims idle pages.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc < 3) {
        fputs("usage: cached FILE COMMAND...\n", stderr);
        return 2;
    }
    int status, fd = open(argv[1], O_RDONLY | O_CLOEXEC);
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    void *pages = size > 0 ? mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0) : MAP_FAILED;
    if (pages == MAP_FAILED) {
        perror(argv[1]);
        return 2;
    }
    if (mlock(pages, size))
        perror("cached: read but not locked (see ulimit -l)");
    // A virtual machine's host may not have mapped a page until it is first read.
    for (off_t at = 0; at < size; at += 4096)
        (void)((const volatile char *)pages)[at];
    pid_t child = fork();
    if (!child) {
        execvp(argv[2], argv + 2);
        perror(argv[2]);
        _exit(127);
    }
    return child > 0 && waitpid(child, &status, 0) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
