// Zig's __builtin_cpu_supports always answers no, so this asks the processor.

#ifdef __x86_64__
#include <cpuid.h>

static int lanes_supported(void) {
    unsigned a, b, c, d, needed = bit_FMA | bit_OSXSAVE, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & needed) != needed) return 4;
    // The registers that the operating system saves between threads.
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2) || (saved & 0x06) != 0x06) return 4;
    return b & bit_AVX512F && (saved & 0xe0) == 0xe0 ? 16 : 8;
}
#else
static int lanes_supported(void) { return 4; }
#endif
