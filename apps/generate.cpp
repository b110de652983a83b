#include <fmt/core.h>

#include <list>

#include "commands.hpp"
#include "inputs.hpp"
#include "io/array_file.hpp"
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

/// An HDF5 file, or a Matrix Market file for A with one beside it for each other part. All is collective.
class SystemFiles {
public:
    SystemFiles(const Communicator& ranks, const std::string& path) : ranks_(ranks), path_(path) {
        if (io::names_array_file(path)) {
            arrays_.emplace_back(ranks, path, std::vector<std::string>(), results_).require_room_for_sparse();
        } else {
            data_.emplace(ranks, path, std::vector<std::string>(), results_);
        }
    }

    /// Both give where the part has gone.
    std::string write(const std::string& name, const CsrBlock<double>& matrix) {
        data_ ? data_->write_sparse(claim(name), matrix) : array_for(name).write(matrix);
        return place_of(name);
    }
    template <class T>
    std::string write(const std::string& name, const DenseBlock<T>& block) {
        const int dimensions = block.columns == 1 ? 1 : 2;
        data_ ? data_->write_rows(claim(name), block, dimensions) : array_for(name).write(block, dimensions);
        return place_of(name);
    }

    void commit() {
        if (data_) data_->commit();
        for (io::ArrayFile& array : arrays_) array.commit();
    }

private:
    static bool is_hint(const std::string& name) { return name != "A" && name != "b"; }

    [[nodiscard]] std::string place_of(const std::string& name) const {
        if (!data_) return name == "A" ? name : io::name_beside(path_, name);
        return is_hint(name) ? fmt::format("/{}/{}", io::hints_group, name) : "/" + name;
    }
    std::string claim(const std::string& name) {
        if (is_hint(name)) data_->write_attribute(place_of(name).substr(1), 1);
        return place_of(name);
    }
    io::ArrayFile& array_for(const std::string& name) {
        return name == "A" ? arrays_.front()
                           : arrays_.emplace_back(ranks_, place_of(name), std::vector<std::string>(), results_);
    }

    const Communicator& ranks_;
    std::string path_;
    io::Results results_{"generate", {"A", "b"}};
    std::optional<io::OutputFile> data_;
    std::list<io::ArrayFile> arrays_;
};

/// Gives their places.
std::string write_hints(const Communicator& ranks, const ElementSystem& system, SystemFiles& output) {
    const Index points = std::ssize(system.coordinates) / 3;
    DenseBlock<double> coordinates{ranks.sum(points), ranks.sum_before(points), points, 3, {}};
    ranks.agree([&] { coordinates.values.resize(system.coordinates.size()); });
    io::transpose(system.coordinates.data(), 3, coordinates.values.data(), points, points, 3);
    std::string paths = ", " + output.write("coordinates", coordinates);
    if (system.fields) paths += ", " + output.write("fields", *system.fields);
    if (system.gradient) paths += ", " + output.write("gradient", *system.gradient);
    if (system.mass) paths += ", " + output.write("mass", *system.mass);
    return paths;
}

ExitStatus generate(const Job& job) {
    const Index n = job.arguments.integer("N", 1, largest_model_size);
    const std::string& kind = job.arguments.text("KIND");
    const std::string& path = job.arguments.text("output");
    SystemFiles output(job.ranks, path);

    const Context host(job.ranks.handle(), DeviceChoice::cpu, false);
    const bool elements = is_element_problem(kind);
    const ElementSystem system = elements ? fitting_element_system(host, kind, n) : grid_system(host, kind, n);
    const std::string a = output.write("A", system.a);
    const std::string b = output.write("b", system.b);
    const std::string rest = elements ? write_hints(job.ranks, system, output) : " of ones";
    output.commit();

    const Index nonzeros = job.ranks.sum(system.a.entries());
    if (job.ranks.rank() == 0)
        fmt::print("{}: {} with {} rows and {} nonzeros, {}{}\n", path, a, system.a.global_rows, nonzeros, b, rest);
    return done;
}

}  // namespace

Command generate_command() {
    return {"generate",
            "Write a model problem on N x N x N cells: poisson, diffusion, convection, shuffled, solid, "
            "quadratic-solid, stokes or maxwell.",
            {"KIND", "N"},
            {{"output,o", "FILE", "the HDF5 file that gets /A, /b and any /hints, or NAME.mtx (required)"}},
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
