#include "bindings/blas/library_behind.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace krylith::blas {
namespace {

using Path = std::array<char, PATH_MAX>;

/// A program or library in this process. Nothing may be opened while the loader lists them, so they are copied out.
struct Loaded {
    Path path;
    std::uintptr_t first;  ///< of the segment that was looked for
    std::uintptr_t end;
};

/// The first for which matches(its number, the bounds of a segment) holds.
template <class Matches>
bool find_loaded(Loaded& found, const Matches& matches) {
    int number = 0;
    auto visit = [&](const dl_phdr_info& object) {
        for (int i = 0; i < object.dlpi_phnum; ++i) {
            found.first = object.dlpi_addr + object.dlpi_phdr[i].p_vaddr;
            found.end = found.first + object.dlpi_phdr[i].p_memsz;
            if (object.dlpi_phdr[i].p_type != PT_LOAD || !matches(number, found.first, found.end)) continue;
            std::snprintf(found.path.data(), found.path.size(), "%s", object.dlpi_name);
            return 1;
        }
        ++number;
        return 0;
    };
    const auto call = [](dl_phdr_info* object, std::size_t /*size*/, void* visitor) {
        return (*static_cast<decltype(visit)*>(visitor))(*object);
    };
    return dl_iterate_phdr(call, &visit) != 0;
}

/// The function, unless it is null or our own. Its library then stays loaded for good.
void* claim(void* function) {
    Dl_info theirs{};
    Dl_info ours{};
    if (function == nullptr || dladdr(function, &theirs) == 0) return nullptr;
    dladdr(reinterpret_cast<void*>(&claim), &ours);
    if (theirs.dli_fbase == ours.dli_fbase) return nullptr;
    dlopen(theirs.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    return function;
}

/// Looks in a library and in those that it needs.
void* look_in(const char* path, const char* name, int flags = RTLD_NOLOAD) {
    void* library = *path != '\0' ? dlopen(path, RTLD_LAZY | flags) : nullptr;
    if (library == nullptr) return nullptr;
    void* function = claim(dlsym(library, name));
    dlclose(library);
    return function;
}

/// For callers that leave no trace of their library, such as ctypes, compiled kernels and tail calls.
void* look_everywhere(const char* name) {
    Loaded object{};
    for (int wanted = 0; find_loaded(object, [&](int number, auto, auto) { return number >= wanted; }); ++wanted) {
        if (void* function = look_in(object.path.data(), name)) return function;
    }
    return nullptr;
}

/// Under --as-needed, the linker drops a BLAS of which the program calls nothing but ?gemm.
void* look_in_dropped_blas(const char* name) {
    if (std::strstr(name, "gemm") == nullptr || *name == 'p') return nullptr;
    for (const char* path : {KRYLITH_OWN_BLAS, "libopenblas.so.0", "libblas.so.3"}) {
        if (void* function = look_in(path, name, RTLD_LOCAL)) return function;
    }
    return nullptr;
}

}  // namespace

void* Behind::search(std::uintptr_t caller) {
    Known answer{0, UINTPTR_MAX, claim(dlsym(RTLD_NEXT, name_)), known_.load()};
    if (answer.function == nullptr) {
        constexpr std::uintptr_t page = 4096;
        Loaded object{};
        if (!find_loaded(object, [&](int, auto first, auto end) { return first <= caller && caller < end; }))
            object = {{}, caller / page * page, (caller / page + 1) * page};
        answer = {object.first, object.end, look_in(object.path.data(), name_), answer.next};
    }
    if (answer.function == nullptr) answer.function = look_everywhere(name_);
    if (answer.function == nullptr) answer.function = look_in_dropped_blas(name_);
    dlerror();  // our misses are not the program's
    if (answer.function == nullptr) return nullptr;
    if (auto* kept = static_cast<Known*>(std::malloc(sizeof(Known)))) {
        *kept = answer;
        while (!known_.compare_exchange_weak(kept->next, kept)) {
        }
    }
    return answer.function;
}

void Behind::give_up() const {
    std::fprintf(
        stderr,
        "krylith: no library behind libkrylith_blas has %s; link the one that has it after -Wl,--no-as-needed\n",
        name_);
    std::abort();
}

}  // namespace krylith::blas

// A linker exports a program's own error handlers only if a library that it keeps refers to them.
extern "C" {
[[gnu::weak]] void xerbla_();
[[gnu::weak]] void cblas_xerbla();
}
[[gnu::used]] static const std::array error_handlers{xerbla_, cblas_xerbla};
