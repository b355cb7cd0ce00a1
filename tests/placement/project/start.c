int main(void);
__attribute__((weak)) void copy_to_fast_memory(void) {}

void _start(void) {
    copy_to_fast_memory();
    int result = main();
#ifdef __mips__
    register long number __asm__("$2") = 4001, status __asm__("$4") = result;
    __asm__ volatile("syscall" : : "r"(number), "r"(status));
#else
    register long number __asm__("a7") = 93, status __asm__("a0") = result;
    __asm__ volatile("ecall" : : "r"(number), "r"(status));
#endif
    __builtin_unreachable();
}
