// It compiles only if our declarations of cuDSS's binary interface agree with NVIDIA's header.
#include <cudss.h>

#include <cstddef>
#include <type_traits>

#include "device/cuda/cudss_library.hpp"

namespace {

namespace ours = krylith::cudss;

template <class T>
constexpr bool is_integer = std::is_integral_v<T> || std::is_enum_v<T>;

template <class A, class B>
constexpr bool passed_alike =
    sizeof(A) == sizeof(B) && is_integer<A> == is_integer<B>&& std::is_pointer_v<A> == std::is_pointer_v<B>;

template <class A, class B>
struct CalledAlike : std::false_type {};
template <class A, class... As, class B, class... Bs>
struct CalledAlike<A (*)(As...), B (*)(Bs...)>
    : std::bool_constant<passed_alike<A, B> && (passed_alike<As, Bs> && ...)> {};

#define CHECK_CONSTANT(name, value) static_assert(ours::name == CUDSS_##name);
FOR_EACH_CUDSS_CONSTANT(CHECK_CONSTANT)

#define CHECK_FUNCTION(name, ...) \
    static_assert(CalledAlike<decltype(ours::Library::name), decltype(&cudss##name)>::value);
FOR_EACH_CUDSS_FUNCTION(CHECK_FUNCTION)

#define CHECK_MEMBER(Ours, our_name, Theirs, their_name)                     \
    static_assert(offsetof(Ours, our_name) == offsetof(Theirs, their_name)); \
    static_assert(CalledAlike<decltype(Ours::our_name), decltype(Theirs::their_name)>::value);

static_assert(sizeof(ours::MemoryHandler) == sizeof(cudssDeviceMemHandler_t));
CHECK_MEMBER(ours::MemoryHandler, allocate, cudssDeviceMemHandler_t, device_alloc)
CHECK_MEMBER(ours::MemoryHandler, release, cudssDeviceMemHandler_t, device_free)

using Layer = cudssDistributedInterface_t;
static_assert(sizeof(ours::CommunicationLayer) == sizeof(Layer));
CHECK_MEMBER(ours::CommunicationLayer, version, Layer, cudssDistributedGetProperty)
#define CHECK_MESSAGE(our_name, their_name)                                                        \
    CHECK_MEMBER(ours::Messages, our_name, Layer, their_name##Device)                              \
    static_assert(offsetof(ours::CommunicationLayer, host) + offsetof(ours::Messages, our_name) == \
                  offsetof(Layer, their_name##Host));
CHECK_MESSAGE(rank, cudssCommRank)
CHECK_MESSAGE(size, cudssCommSize)
CHECK_MESSAGE(send, cudssSend)
CHECK_MESSAGE(receive, cudssRecv)
CHECK_MESSAGE(broadcast, cudssBcast)
CHECK_MESSAGE(reduce, cudssReduce)
CHECK_MESSAGE(reduce_on_all, cudssAllreduce)
CHECK_MESSAGE(scatter, cudssScatterv)
CHECK_MESSAGE(split, cudssCommSplit)
CHECK_MESSAGE(release, cudssCommFree)

}  // namespace
