#include "operators/sinks/claim.h"
#include "tests/support/scratch.h"
#include "tests/support/suite.h"

#include <fcntl.h>
#include <unistd.h>

SUITE(sink_claim);

static const row_shape_t json = {.lead = {"{\"n\":", 5}}, csv = {.is_quoted = true};

static size_t bytes_removed(const char *contents, row_shape_t shape) {
    int descriptor = open(scratch_write("out", text_of(contents)), O_RDONLY);
    cr_assert_geq(descriptor, 0);
    int64_t size = (int64_t)strlen(contents);
    int64_t end = claim_find_torn_row(descriptor, 0, size, shape);
    close(descriptor);
    return (size_t)(size - end);
}

Test(sink_claim, only_an_unfinished_row_of_the_sinks_own_shape_is_torn) {
    cr_assert_eq(bytes_removed("{\"n\":1}\n", json), 0);
    cr_assert_eq(bytes_removed("{\"n\":1}\n{\"n\":2", json), 6);
    cr_assert_eq(bytes_removed("{\"n\":1}\n{", json), 1);
    cr_assert_eq(bytes_removed("{\"n\":1}\n{\"other\":1}", json), 0);
    cr_assert_eq(bytes_removed("a,b\n1,\"x\ny\"\n2,", csv), 2);
    cr_assert_eq(bytes_removed("a,b\na note", csv), 0);
    cr_assert_eq(bytes_removed("a,b\n5\" disk\n1,2\n", csv), 0);
}

Test(sink_claim, a_row_cut_between_blocks_after_a_quoted_newline_is_torn) {
    char contents[4097] = "a,b\n1,\"";
    memset(contents + 7, '\n', sizeof contents - 8);
    cr_assert_eq(bytes_removed(contents, csv), 4092);
}
