#include <fmt/core.h>

#include "commands.hpp"
#include "inputs.hpp"
#include "io/output.hpp"
#include "io/transpose.hpp"
#include "models/grid_problems.hpp"

namespace krylith::app {
namespace {

ElementSystem grid_system(const Context& host, const std::string& kind, Index n) {
    ElementSystem system;
    system.a = fitting_model_matrix(host, kind, n, 0);
    system.b = {system.a.global_rows, system.a.first_row, system.a.rows(), 1, {}};
    host.ranks().agree([&] { system.b.values.assign(system.b.rows, 1.0); });
    return system;
}

/// Gives their paths.
std::string write_hints(const Communicator& ranks, const ElementSystem& system, io::OutputFile& output) {
    std::string paths;
    const auto claim = [&](const char* name) {
        const std::string path = fmt::format("/{}/{}", io::hints_group, name);
        output.write_attribute(path.substr(1), 1);
        paths += ", " + path;
        return path;
    };
    const Index points = std::ssize(system.coordinates) / 3;
    DenseBlock<double> coordinates{ranks.sum(points), ranks.sum_before(points), points, 3, {}};
    ranks.agree([&] { coordinates.values.resize(system.coordinates.size()); });
    io::transpose(system.coordinates.data(), 3, coordinates.values.data(), points, points, 3);
    output.write_rows(claim("coordinates"), coordinates, 2);
    if (system.fields) output.write_rows(claim("fields"), *system.fields, 1);
    if (system.gradient) output.write_sparse(claim("gradient"), *system.gradient);
    if (system.mass) output.write_sparse(claim("mass"), *system.mass);
    return paths;
}

ExitStatus generate(const Job& job) {
    const Index n = job.arguments.integer("N", 1, largest_model_size);
    const std::string& kind = job.arguments.text("KIND");
    const std::string& path = job.arguments.text("output");
    io::OutputFile output(job.ranks, path, {}, io::Results{"generate", {"A", "b"}});

    const Context host(job.ranks.handle(), DeviceChoice::cpu, false);
    const bool elements = is_element_problem(kind);
    const ElementSystem system = elements ? fitting_element_system(host, kind, n) : grid_system(host, kind, n);
    output.write_sparse("/A", system.a);
    output.write_rows("/b", system.b, 1);
    const std::string rest = elements ? write_hints(job.ranks, system, output) : " of ones";
    output.commit();

    const Index nonzeros = job.ranks.sum(system.a.entries());
    if (job.ranks.rank() == 0)
        fmt::print("{}: /A with {} rows and {} nonzeros, /b{}\n", path, system.a.global_rows, nonzeros, rest);
    return done;
}

}  // namespace

Command generate_command() {
    return {"generate",
            "Write a model problem on N x N x N cells: poisson, diffusion, convection, shuffled, solid, "
            "quadratic-solid, stokes or maxwell.",
            {"KIND", "N"},
            {{"output,o", "FILE", "the HDF5 file that gets /A, /b and any /hints (required)"}},
            "krylith generate poisson 64 -o poisson.h5                  # 7 points, constant coefficients\n"
            "krylith generate convection 64 -o convection.h5            # upwinded vortex, nonsymmetric\n"
            "krylith generate shuffled 64 -o shuffled.h5                # 27 points, rows in random order\n"
            "krylith generate solid 64 -o solid.h5                      # elasticity, with coordinates and mass\n"
            "krylith generate stokes 32 -o stokes.h5                    # Taylor-Hood elements, with fields\n"
            "krylith generate maxwell 48 -o maxwell.h5                  # edge elements, with their gradient\n"
            "mpirun -n 8 krylith generate diffusion 512 -o diffusion.h5 # conductivities of contrast 1e4\n",
            generate};
}

}  // namespace krylith::app
