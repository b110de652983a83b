#include "bindings/blas/dispatch.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <strings.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace krylith::blas {
namespace {

using Path = std::array<char, PATH_MAX>;

constinit Settings current;
constinit std::atomic<bool> settings_read = false;
constinit std::atomic<bool> forked = false;
constinit thread_local int exemptions = 0;

const char* variable(const char* name) {
    const char* text = std::getenv(name);
    return text != nullptr && *text != '\0' ? text : nullptr;
}

/// A BLAS call cannot return an error, and a mistyped setting should not cost the job.
void ignore(const char* name, const char* wanted) {
    std::fprintf(stderr, "krylith: %s is '%s', but must be %s; it is ignored\n", name, variable(name), wanted);
}

/// By hand, since strtod's decimal point follows the program's locale.
double number(const char* name, double usual) {
    const char* text = variable(name);
    if (text == nullptr) return usual;
    char* end = nullptr;
    auto value = static_cast<double>(std::strtoll(text, &end, 10));
    if (*end == '.') {
        for (double unit = 0.1; *++end >= '0' && *end <= '9'; unit /= 10) value += unit * (*end - '0');
    }
    if (*end == '\0' && *text != '-') return value;
    ignore(name, "a number such as 0, 2 or 0.5");
    return usual;
}

DeviceSetting device_setting() {
    constexpr const char* name = "KRYLITH_BLAS_DEVICE";
    constexpr std::array words{"auto", "gpu", "cpu", "off"};
    if (variable(name) == nullptr) return DeviceSetting::automatic;
    for (std::size_t i = 0; i < words.size(); ++i) {
        if (strcasecmp(variable(name), words[i]) == 0) return static_cast<DeviceSetting>(i);
    }
    ignore(name, "auto, gpu, cpu or off");
    return DeviceSetting::automatic;
}

void read_settings() {
    const double working_ranks = number("KRYLITH_BLAS_WORKING_RANKS", 0);
    current = {device_setting(), number("KRYLITH_BLAS_THRESHOLD", usual_threshold),
               number("KRYLITH_BLAS_DEVICE_MEMORY", 0) * 1e9,
               working_ranks < INT_MAX ? static_cast<int>(working_ranks) : INT_MAX,
               number("KRYLITH_BLAS_VERBOSE", 0) > 0};
    settings_read.store(true, std::memory_order_release);
}

/// The loader has noted our folder at the start, whatever the working directory is by now.
bool find_beside_us(const char* file, Path& path) {
    Dl_info ours{};
    void* library = nullptr;
    Path folder{};
    if (dladdr1(&current, &ours, &library, RTLD_DL_LINKMAP) == 0 || dlinfo(library, RTLD_DI_ORIGIN, folder.data()) != 0)
        return false;
    const auto join = [&](const char* name) {
        return std::snprintf(path.data(), path.size(), "%s/%s", folder.data(), name) < std::ssize(path);
    };
    const char* slash = std::strrchr(ours.dli_fname, '/');
    if (!join(slash != nullptr ? slash + 1 : ours.dli_fname) || realpath(path.data(), folder.data()) == nullptr)
        return false;
    *std::strrchr(folder.data(), '/') = '\0';
    return join(file);
}

}  // namespace

const Settings& settings() {
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!settings_read.load(std::memory_order_acquire)) pthread_once(&once, read_settings);
    return current;
}

char op_named(char letter) {
    constexpr char lower_case = 'a' - 'A';
    const auto op = static_cast<char>(letter | lower_case);
    return op == 'n' || op == 't' || op == 'c' ? op : '\0';
}

bool is_zero(char type, const void* scalar) {
    const int last = type == 'c' || type == 'z' ? 1 : 0;
    const auto test = [&](const auto* parts) { return parts[0] == 0 && parts[last] == 0; };
    return type == 's' || type == 'c' ? test(static_cast<const float*>(scalar))
                                      : test(static_cast<const double*>(scalar));
}

Exemption::Exemption() { ++exemptions; }
Exemption::~Exemption() { --exemptions; }
bool Exemption::holds() { return exemptions > 0; }
void Exemption::grant_for_good() { ++exemptions; }

// Threads that get here at once all open the library, which the loader counts.
void* Engine::find(const char* name) {
    if (retired_ || forked || settings().device == DeviceSetting::off) return nullptr;
    if (library_ == nullptr) {
        if (settings().device != DeviceSetting::cpu && dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) {
            dlerror();
            retire("there is no NVIDIA driver");
            return nullptr;
        }
        // A child inherits neither our threads nor a usable CUDA.
        pthread_atfork(nullptr, nullptr, [] { forked = true; });
        Path path{};
        void* opened = dlopen(find_beside_us(file_, path) ? path.data() : file_, RTLD_NOW | RTLD_LOCAL);
        if (opened == nullptr) {
            retire(dlerror(), true);
            return nullptr;
        }
        library_ = opened;
    }
    return dlsym(library_, name);
}

void Engine::retire(const char* why, bool unexpected) {
    if (settings().device == DeviceSetting::gpu) {
        std::fprintf(stderr, "krylith: KRYLITH_BLAS_DEVICE is gpu, but %s; set it to auto to go on without one\n", why);
        std::exit(1);
    }
    if (!retired_.exchange(true) && (unexpected || settings().verbose))
        std::fprintf(stderr, "krylith: large calls go to the library behind, because %s\n", why);
}

}  // namespace krylith::blas
