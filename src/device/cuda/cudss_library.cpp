#include "device/cuda/cudss_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <filesystem>

namespace krylith::cudss {
namespace {

Library load() {
    // cuDSS needs NVRTC, and does not know the toolkit's folder as we do.
    dlopen(fmt::format("libnvrtc.so.{}", CUDART_VERSION / 1000).c_str(), RTLD_LAZY);
    void* file = dlopen(fmt::format("libcudss.so.{}", VERSION_MAJOR).c_str(), RTLD_LAZY);
    Library loaded;
    const auto missing = [&] {
        loaded.account = fmt::format("no cuDSS ({})", dlerror());
        return loaded;
    };
    if (file == nullptr) return missing();
#define FIND_CUDSS_FUNCTION(name, ...)                                                 \
    loaded.name = reinterpret_cast<decltype(loaded.name)>(dlsym(file, "cudss" #name)); \
    if (loaded.name == nullptr) return missing();
    FOR_EACH_CUDSS_FUNCTION(FIND_CUDSS_FUNCTION)

    int minor = 0;
    loaded.GetProperty(MINOR_VERSION, &minor);
    Dl_info place{};
    dladdr(reinterpret_cast<void*>(loaded.Create), &place);
    loaded.found = true;
    loaded.account = fmt::format("cuDSS {}.{}", VERSION_MAJOR, minor);
    loaded.threading_layer = std::filesystem::path(place.dli_fname)
                                 .replace_filename(fmt::format("libcudss_mtlayer_gomp.so.{}", VERSION_MAJOR));
    return loaded;
}

}  // namespace

const Library& library() {
    static const Library loaded = load();
    return loaded;
}

}  // namespace krylith::cudss
