#pragma once

#include <atomic>
#include <cstdint>

namespace krylith::blas {

/// The function that a name would mean without our library. That can differ between callers, since each library that
/// was opened with RTLD_LOCAL may have a BLAS of its own.
class Behind {
public:
    constexpr explicit Behind(const char* name) : name_(name) {}

    /// For the code at this address. Null if there is none.
    [[nodiscard]] void* find(const void* caller) {
        const auto address = reinterpret_cast<std::uintptr_t>(caller);
        for (const Known* known = known_.load(std::memory_order_acquire); known != nullptr; known = known->next) {
            if (known->first <= address && address < known->end) return known->function;
        }
        return search(address);
    }

    /// The same, but it ends the process if there is none.
    template <class Function>
    [[nodiscard]] Function* get(const void* caller) {
        void* function = find(caller);
        if (function == nullptr) give_up();
        return reinterpret_cast<Function*>(function);
    }

    /// Calls it, if its parameters have just these types.
    template <class... Arguments>
    void call(const void* caller, Arguments... arguments) {
        get<void(Arguments...)>(caller)(arguments...);
    }

private:
    /// The answer for the callers in a range of addresses.
    struct Known {
        std::uintptr_t first;
        std::uintptr_t end;
        void* function;
        const Known* next;
    };

    void* search(std::uintptr_t caller);
    [[noreturn]] void give_up() const;

    const char* name_;
    std::atomic<const Known*> known_ = nullptr;
};

}  // namespace krylith::blas
