// Makes calls into a library, for a process of another processor. emulated.py describes the messages.

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef intptr_t word;
// Every argument of the layers is one word, and a function ignores any beyond its own.
typedef int Function(
    word, word, word, word, word, word, word, word, word, word, word, word, word, word, word, word
);
enum { MOST_ARGUMENTS = 16, NUMBER = 0, ARRAY = 1, MATRIX = 2 };

static void *arrays[3 * MOST_ARGUMENTS];
static word sizes[3 * MOST_ARGUMENTS], count;

static word read_word(void) {
    word value;
    if (fread(&value, sizeof value, 1, stdin) != 1) exit(0);
    return value;
}

static void *read_array(void) {
    word size = sizes[count] = read_word();
    void *array = arrays[count++] = malloc(size);
    if (fread(array, size, 1, stdin) != 1) exit(1);
    return array;
}

int main(int _, char **words) {
    void *library = dlopen(words[1], RTLD_NOW);
    while (library) {
        Function *function = (Function *)dlsym(library, read_array());
        if (!function) break;
        word a[MOST_ARGUMENTS] = {0}, matrices[MOST_ARGUMENTS][4];
        for (word i = 0, given = read_word(); i < given; i++) {
            word kind = read_word();
            a[i] = kind == NUMBER ? read_word() : kind == ARRAY ? (word)read_array() : (word)matrices[i];
            for (int field = 0; kind == MATRIX && field < 4; field++)
                matrices[i][field] = field < 2 ? (word)read_array() : read_word();
        }
        word result = function(
            a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13], a[14], a[15]
        );
        for (word i = 0; i < count; i++) {
            fwrite(arrays[i], sizes[i], 1, stdout);
            free(arrays[i]);
        }
        count = 0;
        fwrite(&result, sizeof result, 1, stdout);
        fflush(stdout);
    }
    fprintf(stderr, "%s\n", dlerror());
    return 1;
}
