#include "gemm_options.hpp"

#include <charconv>
#include <limits>

#include "core/errors.hpp"

namespace krylith::app {
namespace {

constexpr int most_ranks = 1 << 20;

/// Takes a number from the front of `text`, if one is there.
template <class Number>
bool take(std::string_view& text, Number& number) {
    if (text.starts_with('+')) text.remove_prefix(1);
    const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
    text.remove_prefix(end - text.data());
    return fault == std::errc{};
}

ComplexDouble scalar(const Arguments& arguments, const std::string& name, double fallback) {
    if (!arguments.has(name)) return fallback;
    std::string_view rest = arguments.text(name);
    const auto is_unit = [&] { return rest == "i" || rest == "j"; };
    ComplexDouble value = 0;
    bool valid = take(rest, value.re);
    if (is_unit()) {
        std::swap(value.re, value.im);
    } else if (!rest.empty()) {
        valid = valid && (rest[0] == '+' || rest[0] == '-') && take(rest, value.im) && is_unit();
    }
    if (!valid || !is_finite(value)) {
        refuse("{} is '{}', but must be a finite number such as -1.5 or 2+0.5i", arguments.label(name),
               arguments.text(name));
    }
    return value;
}

/// The place of the value among `names`, of which the first is the default.
template <class Choice>
Choice one_of(const Arguments& arguments, const std::string& name, const std::array<std::string_view, 3>& names) {
    const std::string value = arguments.optional_text(name).value_or(std::string(names[0]));
    for (std::size_t place = 0; place < names.size(); ++place) {
        if (names[place] == value) return static_cast<Choice>(place);
    }
    refuse("{} is '{}', but must be {}, {} or {}", arguments.label(name), value, names[0], names[1], names[2]);
}

std::optional<GridShape> grid_of(const Arguments& arguments) {
    if (!arguments.has("grid")) return {};
    std::string_view rest = arguments.text("grid");
    GridShape grid;
    const bool valid = take(rest, grid.rows) && rest.starts_with('x') && take(rest = rest.substr(1), grid.columns);
    if (!valid || !rest.empty() || std::min(grid.rows, grid.columns) < 1 || grid.rows > most_ranks / grid.columns) {
        refuse("{} is '{}', but must be two counts of ranks such as 2x3", arguments.label("grid"),
               arguments.text("grid"));
    }
    return grid;
}

}  // namespace

std::size_t device_memory_of(const Arguments& arguments, std::size_t fallback) {
    if (!arguments.has("device-memory")) return fallback;
    std::string_view rest = arguments.text("device-memory");
    double gigabytes = 0;
    if (!take(rest, gigabytes) || !rest.empty() || !(gigabytes >= 1e-4 && gigabytes <= 1e6)) {
        refuse("{} is '{}', but must be a number of GB from 0.0001 to 1000000", arguments.label("device-memory"),
               arguments.text("device-memory"));
    }
    return static_cast<std::size_t>(gigabytes * 1e9);
}

std::vector<Flag> GemmOptions::flags() {
    return {
        {"output,o", "FILE", "the HDF5 file that gets /C, in the type of the inputs, or NAME.npy, .mtx, .txt or .csv"},
        {"add", "C", "the matrix to add"},
        {"alpha", "X", "the factor of the product, such as -1.5 or 2+0.5i (default 1)"},
        {"beta", "X", "the factor of C (default 1)"},
        {"op-a", "n|t|c", "A as it is, transposed, or conjugated and transposed (default n)"},
        {"op-b", "n|t|c", "the same for B"},
        {"grid", "PxQ", "lay all operands out on this grid, as ScaLAPACK would (default: as the plan wants them)"},
        {"block", "N", "the block size on that grid; without --grid, the longest block"},
        {"tf32", "", "round single-precision factors to 11 bits, for tensor cores"},
        {"device-memory", "GB", "the most for matrices on each GPU; what does not fit streams from the host"},
        {"plan", "", "print the plan and the lower bound on its words, and do not multiply"},
        {"ranks", "P", "with --plan: plan for this many ranks"},
        {"device", "auto|gpu|cpu", "where to multiply (default auto)"},
        {"share-gpu", "", "let several ranks use one GPU (slow, for testing)"},
        {"repeat", "N", "multiply N times and report the median time"},
        {"report", "FILE.json", "write the plan, the words sent and the times"},
        {"config", "FILE", "read options from a file"},
        {"quiet", "", "print nothing but errors"}};
}

GemmOptions::GemmOptions(const Arguments& arguments)
    : alpha(scalar(arguments, "alpha", 1)),
      beta(scalar(arguments, "beta", arguments.has("add") ? 1 : 0)),
      op_a(one_of<Op>(arguments, "op-a", {"n", "t", "c"})),
      op_b(one_of<Op>(arguments, "op-b", {"n", "t", "c"})),
      grid(grid_of(arguments)),
      block(arguments.has("block") ? arguments.integer("block", 1, std::numeric_limits<LocalIndex>::max()) : 0),
      tf32(arguments.has("tf32")),
      device_memory(device_memory_of(arguments, std::numeric_limits<std::size_t>::max())),
      plan_only(arguments.has("plan")),
      device(one_of<DeviceChoice>(arguments, "device", {"auto", "gpu", "cpu"})),
      share_gpu(arguments.has("share-gpu")),
      repeat(arguments.integer("repeat", 1, 1000000, 1)),
      quiet(arguments.has("quiet")) {
    if (beta != ComplexDouble(0) && !arguments.has("add")) refuse("--beta has no matrix to scale; name it with --add");
    if (!arguments.has("ranks")) return;
    if (!plan_only) refuse("--ranks goes with --plan; to run on several ranks, use mpirun or srun");
    ranks = static_cast<int>(arguments.integer("ranks", 1, most_ranks));
}

}  // namespace krylith::app
