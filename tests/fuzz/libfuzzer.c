// libFuzzer's entry points. FUZZ_TARGET names the target.
#include "tests/fuzz/target.h"

#include <stdlib.h>

int LLVMFuzzerInitialize(int *argc_p, char ***argv_p);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(int *argc_p, char ***argv_p) {
    (void)argc_p, (void)argv_p;
    target_choose(getenv("FUZZ_TARGET"));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    target_run((text_t){(const char *)data, size});
    return 0;
}
