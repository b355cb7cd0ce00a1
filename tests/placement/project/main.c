unsigned render(unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned);

static unsigned seed = 12345;
unsigned short screen[2048];

int main(void) {
    unsigned sum = 0;
    for (int frame = 0; frame < 100; frame++) {
        seed = seed * 1103515245 + 12345;
        sum = 3 * sum + render(seed, frame, 2, 3, 4, 5, 6, 7, sum);
    }
    return sum % 255 != 21;
}
