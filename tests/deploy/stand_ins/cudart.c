/* Stands in for the CUDA runtime. A copy in the wrong direction, or past an allocation, is an error. */
#include <stdlib.h>
#include <string.h>

static struct { void *start; size_t size; } blocks[8];
static int count;

static int on_device(const void *start, size_t size) {
    for (int i = 0; i < count; i++)
        if (blocks[i].start == start && size <= blocks[i].size) return 1;
    return 0;
}

int cudaMalloc(void **address, size_t size) {
    blocks[count].size = size;
    *address = blocks[count++].start = malloc(size);
    return 0;
}

int cudaMemcpy(void *target, const void *source, size_t size, int kind) {
    if (!(kind == 1 ? on_device(target, size) : kind == 2 && on_device(source, size))) return 1;
    memcpy(target, source, size);
    return 0;
}

int cudaDeviceSynchronize(void) { return 0; }

const char *cudaGetErrorString(int status) { return "invalid argument"; }
