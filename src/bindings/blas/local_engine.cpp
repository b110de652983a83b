// ?gemm on one device, without MPI.

#include <cfenv>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <future>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "bindings/blas/engine_support.hpp"
#include "comm/launcher.hpp"
#include "comm/own_cores.hpp"
#include "core/stopwatch.hpp"
#include "device/create.hpp"
#include "device/interop.hpp"
#include "device/spare_memory.hpp"
#include "linalg/dense/streamed_product.hpp"

namespace krylith::blas {
namespace {

/// Runs tasks on a thread of its own. The caller's thread then keeps its CUDA context and starts no OpenMP team, which
/// a forked child would wait for in vain, and a call from inside a parallel region still gets all our threads.
class Servant {
public:
    explicit Servant(void (*exempt_thread)()) {
        sigset_t all;
        sigset_t callers;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &callers);  // the program's signals are not for our threads
        const auto restore = [](const sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); };
        const std::unique_ptr<sigset_t, decltype(restore)> restored(&callers, restore);
        std::thread([this, exempt_thread] {
            exempt_thread();
            std::fesetenv(FE_DFL_ENV);  // nor are its floating-point traps
            serve();
        }).detach();
    }

    /// Waits, and throws what the task throws. One caller at a time.
    void run(std::function<void()> work) {
        std::packaged_task<void()> task(std::move(work));
        std::future<void> result = task.get_future();
        {
            const std::lock_guard lock(mutex_);
            task_ = std::move(task);
        }
        posted_.notify_one();
        result.get();
    }

private:
    [[noreturn]] void serve() {
        while (true) {
            std::unique_lock lock(mutex_);
            posted_.wait(lock, [&] { return task_.valid(); });
            std::packaged_task<void()> task = std::move(task_);
            lock.unlock();
            task();
        }
    }

    std::mutex mutex_;
    std::condition_variable posted_;
    std::packaged_task<void()> task_;
};

Product product_of(const LocalGemm& call) {
    std::optional<Product> product;
    with_scalar(call.type, [&]<class T>(T /*kind*/) {
        const auto view = [](LocalMatrix matrix, Index rows, Index columns, char op) {
            if (op != 'n') std::swap(rows, columns);
            return MatrixView<T>{static_cast<T*>(const_cast<void*>(matrix.values)), rows, columns, matrix.stride};
        };
        const auto scalar = [](const void* address) {
            const T value = read_scalar<T>(address);
            return ComplexDouble(real(value), imaginary(value));
        };
        product = {view(call.a, call.m, call.k, call.op_a),
                   view(call.b, call.k, call.n, call.op_b),
                   view(call.c, call.m, call.n, 'n'),
                   scalar(call.alpha),
                   scalar(call.beta),
                   op_of(call.op_a),
                   op_of(call.op_b),
                   Arithmetic::exact};
    });
    return *product;
}

LocalGemm narrowed(LocalGemm call, const Product& part) {
    call.m = part.c.rows;
    call.n = part.c.columns;
    call.a.values = part.a.data;
    call.b.values = part.b.data;
    call.c.values = part.c.data;
    return call;
}

class Engine {
public:
    Engine(const Settings& settings, const Caller& caller) : settings_(settings), servant_(caller.exempt_thread) {}

    Outcome multiply(const LocalGemm& call, const Caller& caller) {
        std::vector<LocalGemm> left_over;
        {
            const std::lock_guard lock(turn_);
            if (const Outcome outcome = start(call); outcome != Outcome::done) return outcome;
            servant_.run([&] { left_over = run(call); });
        }
        for (const LocalGemm& part : left_over) caller.multiply(caller.state, part);
        return Outcome::done;
    }

private:
    /// A GPU that is full may have room later, but each attempt to start on it takes long.
    Outcome start(const LocalGemm& call) {
        constexpr double seconds_between_attempts = 10;
        if (streamer_) return Outcome::done;
        if (last_attempt_ && last_attempt_->seconds() < seconds_between_attempts) return Outcome::declined;
        const std::optional<int> chosen = current_gpu();
        try {
            servant_.run([&] { open_device(chosen); });
        } catch (const std::exception& error) {
            setbacks_.report(settings_, fmt::format("{} is left to the CPU: {}", name_of(call), error.what()));
            last_attempt_.emplace();
            return Outcome::declined;
        }
        return streamer_ ? Outcome::done : Outcome::no_gpu;
    }

    void open_device(std::optional<int> chosen) {
        // One thread copies at a sixth of the link's rate, and OMP_NUM_THREADS=1 is often set just out of habit.
        constexpr int fewest_copiers = 4;
        constexpr int most_copiers = 16;
        const PlaceOnNode place = place_on_node();
        int sharers = 1;
        if (settings_.device == DeviceSetting::cpu) {
            device_ = make_cpu_device(threads_of_process());
        } else {
            const auto gpus = static_cast<int>(visible_gpus().identities.size());
            if (gpus == 0) return;
            sharers = ceil_divide(place.tasks, gpus);
            device_ = make_gpu_device(chosen.value_or(place.task % gpus),
                                      std::min(threads_of_process(fewest_copiers), most_copiers));
        }
        description_ = device_->description();
        kept_bytes_ = device_->total_bytes() / 10 / sharers;
        streamer_.emplace(*device_, std::min(memory_limit(settings_), device_->total_bytes() / 2 / sharers));
    }

    /// Gives the parts that the device has failed to do.
    std::vector<LocalGemm> run(const LocalGemm& call) {
        const Stopwatch watch;
        std::vector<LocalGemm> left_over;
        std::string why;
        streamer_->multiply(product_of(call), [&](const Product& part, const char* reason) {
            left_over.push_back(narrowed(call, part));
            why = reason;
        });
        if (!left_over.empty()) {
            setbacks_.report(settings_, fmt::format("{} is left to the CPU: {}", name_of(call), why));
        } else if (settings_.verbose) {
            say(fmt::format("{} took {:.3g} s on {}", name_of(call), watch.seconds(), description_));
        }
        try {
            release_spare_memory(*device_, kept_bytes_);
        } catch (const std::exception& error) {
            setbacks_.report(settings_, error.what());
        }
        return left_over;
    }

    Settings settings_;
    std::mutex turn_;
    Servant servant_;
    std::optional<Stopwatch> last_attempt_;
    std::unique_ptr<Device> device_;
    std::optional<StreamedProduct> streamer_;
    std::string description_;
    std::size_t kept_bytes_ = 0;
    Setbacks setbacks_;
};

}  // namespace

Outcome krylith_local_gemm(const Settings& settings, const LocalGemm& call, const Caller& caller) {
    Engine* engine = nullptr;
    try {
        // Never destroyed: a program may multiply while it exits, and CUDA may be gone by then.
        static Engine* const lasting = std::make_unique<Engine>(settings, caller).release();
        engine = lasting;
        return engine->multiply(call, caller);
    } catch (const std::exception& error) {
        if (engine == nullptr) return Outcome::declined;  // there is no thread to be had
        say(fmt::format("{} has no result: {}", name_of(call), error.what()));
        std::abort();
    }
}

}  // namespace krylith::blas
