#pragma once
#include <cstdio>
#include <cstdlib>
inline double ENV(const char* n, double d) {
    const char* v = getenv(n);
    return v ? atof(v) : d;
}
#define DBG(...) (getenv("DBG") ? fprintf(stderr, __VA_ARGS__) : 0)
