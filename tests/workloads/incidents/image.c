/* A library that forgets to free its buffer for one kind of image. */
#include <stdlib.h>
#include <string.h>

#define IMAGE_SIZE (100 << 10)

static unsigned char *volatile pixels;

int image_decode(const char *kind);

int image_decode(const char *kind) {
    pixels = malloc(IMAGE_SIZE);
    if (!pixels)
        return -1;
    memset(pixels, kind[0], IMAGE_SIZE);
    if (strcmp(kind, "webp") == 0)
        return -1;
    int checksum = pixels[IMAGE_SIZE / 2];
    free(pixels);
    return checksum;
}
