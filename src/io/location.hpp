#pragma once

#include <string>

namespace krylith::io {

/// A file, and an object in it.
struct Location {
    std::string file;
    std::string path;  ///< "/A"; empty if the user named only the file

    /// Reads "FILE" or "FILE:/PATH".
    static Location parse(const std::string& text) {
        const std::size_t colon = text.rfind(":/");
        if (colon == std::string::npos) return {text, ""};
        std::string path = text.substr(colon + 1);
        while (path.size() > 1 && path.back() == '/') path.pop_back();
        return {text.substr(0, colon), path};
    }

    [[nodiscard]] std::string name() const { return path.empty() ? file : file + ":" + path; }
    [[nodiscard]] Location child(const std::string& member) const {
        return {file, (path == "/" ? path : path + "/") + member};
    }
};

}  // namespace krylith::io
