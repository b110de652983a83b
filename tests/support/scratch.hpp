#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <krylith/error.hpp>
#include <sstream>
#include <string>

#include "support/environment.hpp"

namespace krylith::test {

/// Collective. Runs `work` on rank 0 while no other rank uses any file.
inline void on_first_rank(const std::function<void()>& work) {
    world().barrier();
    world().agree([&] {
        if (world().rank() == 0) work();
    });
}

/// A temporary folder that all ranks share. Construction, `write` and destruction are collective.
class Scratch {
public:
    Scratch() : folder_(std::filesystem::temp_directory_path() / "krylith test XXXXXX") {
        on_first_rank([&] {
            if (mkdtemp(folder_.data()) == nullptr) throw MachineError("cannot make " + folder_);
        });
        world().broadcast(folder_);
    }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() {
        on_first_rank([&] { std::filesystem::remove_all(folder_); });
    }

    [[nodiscard]] std::string path(const std::string& name) const { return folder_ + "/" + name; }

    /// Returns the file's path.
    std::string write(const std::string& name, const std::string& bytes) const {
        on_first_rank([&] { std::ofstream(path(name), std::ios::binary) << bytes; });
        return path(name);
    }
    [[nodiscard]] std::string read(const std::string& name) const {
        std::ostringstream bytes;
        bytes << std::ifstream(path(name), std::ios::binary).rdbuf();
        return bytes.str();
    }
    /// Collective.
    [[nodiscard]] std::vector<std::string> names() const {
        world().barrier();
        std::vector<std::string> found;
        for (const auto& entry : std::filesystem::directory_iterator(folder_)) found.push_back(entry.path().filename());
        world().barrier();
        return found;
    }

private:
    std::string folder_;
};

/// The message of the InputError that `work` throws.
inline std::string refusal(const std::function<void()>& work) {
    try {
        work();
    } catch (const InputError& error) {
        return error.what();
    }
    return "(accepted)";
}

}  // namespace krylith::test
