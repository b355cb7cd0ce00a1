/* Nests of loops, in which an inner count is a constant on the first trip of the outer loop. */

void triangle(int n, int *a) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++) a[i * n + j] += j;
}

void upper_triangle(int n, short *a) {
    for (int i = 0; i < n; i++)
        for (int j = i + 1; j < n; j++) a[j] -= a[i];
}

void pascal(unsigned *row) {
    for (int i = 0; i < 30; i++)
        for (int j = i; j > 0; j--) row[j] += row[j - 1];
}

void one_count_for_two(int *a, int *b, int n) {
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < n; i++) a[i] += b[i];
        for (int i = 0; i < n; i++) b[i] ^= a[i];
    }
}

void bubble_sort(int *a, int n) {
    for (int i = n - 1; i > 0; i--)
        for (int j = 0; j < i; j++)
            if (a[j] > a[j + 1]) {
                int larger = a[j];
                a[j] = a[j + 1];
                a[j + 1] = larger;
            }
}

void insertion_sort(int *a, int n) {
    for (int i = 1; i < n; i++) {
        int value = a[i], j = i;
        for (; j > 0 && a[j - 1] > value; j--) a[j] = a[j - 1];
        a[j] = value;
    }
}

void multiply(int n, int *a, int *b, int *c) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            int sum = 0;
            for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}
