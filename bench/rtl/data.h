/* What the kernels read and write. All of it fits the data cache. */
enum { COUNT = 160 };

extern unsigned char bytes[COUNT], out_bytes[COUNT];
extern short halves[COUNT];
extern int words[COUNT], out_words[256];
extern unsigned long wide[COUNT], out_wide[COUNT], prime, base;
extern float floats[COUNT], out_floats[256];
extern double doubles[COUNT], out_doubles[COUNT];
