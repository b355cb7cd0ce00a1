/* Mixes two rows of pixels through a palette, and leaves the transparent ones. */
void blend(unsigned short *to, const unsigned char *from, const unsigned short *palette, int count) {
    for (int i = 0; i < count; i++) {
        unsigned index = from[i];
        if (index) to[i] = ((palette[index] & 0x7bde) + (to[i] & 0x7bde)) >> 1;
    }
}
