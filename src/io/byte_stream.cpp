#include "io/byte_stream.hpp"

#include <zlib.h>

#include <algorithm>
#include <exception>
#include <limits>
#include <optional>

#include "core/errors.hpp"
#include "io/descriptor.hpp"
#include "io/limits.hpp"

#if KRYLITH_WITH_LIBARCHIVE
#include <archive.h>
#include <archive_entry.h>
#endif

namespace krylith::io {
namespace {

constexpr std::size_t block_bytes = 1U << 16U;

void require_within(Index unpacked, Index limit, const std::string& file) {
    if (unpacked <= limit) return;
    refuse("{} unpacks to more than {} bytes, the limit for a file of its size; unpack it yourself", file, limit);
}

}  // namespace

/// zlib inflates gzip, since libarchive does not compare its checksum. All else is libarchive's.
class Unpacker {
public:
    explicit Unpacker(const std::string& name)
        : name_(name), file_(Descriptor::for_reading(name)), size_(file_.size()) {
        gzip_.reset(gzdopen(fcntl(file_.number(), F_DUPFD_CLOEXEC, 0), "rb"));
        if (!gzip_) refuse("cannot read {}: {}", name, std::strerror(errno));
        plain_ = gzdirect(gzip_.get()) != 0 && size_ > 0;  // a pipe has no size
    }

    [[nodiscard]] bool is_plain() const { return plain_; }
    [[nodiscard]] Index size() const { return size_; }

    std::size_t read_at(Index offset, char* to, std::size_t room) const {
        const Index count = std::clamp<Index>(size_ - offset, 0, static_cast<Index>(room));
        require_read(read_bytes(file_.number(), offset, count, to), name_);
        return count;
    }

    std::size_t inflate(char* to, std::size_t room) {
        const int count = gzread(gzip_.get(), to, static_cast<unsigned>(room));
        int fault = Z_OK;
        gzerror(gzip_.get(), &fault);
        if (fault == Z_ERRNO) refuse("cannot read {}: {}", name_, std::strerror(errno));
        if (fault != Z_OK)
            refuse("{} is a gzip file that is {}", name_, fault == Z_BUF_ERROR ? "cut short" : "damaged");
        require_within(inflated_ += count, most_unpacked_bytes(size_), name_);
        return count;
    }

#if KRYLITH_WITH_LIBARCHIVE
    /// Nothing after the last, or if libarchive has nothing to unpack. Folders and links have no `bytes`.
    std::optional<Source> next_member() {
        if (!archive_) open_archive();
        archive_entry* entry = nullptr;
        const int status = archive_read_next_header(archive_.get(), &entry);
        if (status == ARCHIVE_EOF) return {};
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN) complain();  // it warns of names outside the locale
        const int layers = archive_filter_count(archive_.get()) - 1;
        if (layers > (plain_ ? 1 : 0)) refuse("{} is compressed more than once; unpack it", name_);
        Source member{name_, name_, members_++};
        if (archive_format(archive_.get()) == ARCHIVE_FORMAT_RAW) return layers > 0 ? member : std::optional<Source>();
        const char* path = archive_entry_pathname(entry);
        member.path = path != nullptr && *path != '\0' ? path : fmt::format("member{}", members_);
        member.name = fmt::format("{} ({})", name_, member.path);
        member.bytes = archive_entry_filetype(entry) == AE_IFREG ? std::max<Index>(archive_entry_size(entry), 0) : 0;
        const Index limit = is_zip() ? most_unpacked_bytes(size_) : most_unpacked_text(size_);
        require_within(declared_ += std::min(member.bytes, limit + 1), limit, name_);
        return member;
    }

    std::size_t read_member(char* to, std::size_t room) {
        const la_ssize_t count = archive_read_data(archive_.get(), to, room);
        if (count < 0) complain();
        return count;
    }

private:
    [[nodiscard]] bool is_zip() const {
        return (archive_format(archive_.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_ZIP;
    }

    void open_archive() {
        archive_ = {archive_read_new(), archive_read_free};
        if (!archive_) throw std::bad_alloc();
        for (const auto support :
             {archive_read_support_filter_bzip2, archive_read_support_filter_xz, archive_read_support_filter_zstd,
              archive_read_support_format_tar, archive_read_support_format_zip_seekable,
              archive_read_support_format_raw, archive_read_support_format_empty})
            support(archive_.get());
        const auto from_gzip = [](archive* /*reader*/, void* self, const void** block) -> la_ssize_t {
            Unpacker& unpacker = *static_cast<Unpacker*>(self);
            try {
                unpacker.block_.resize(block_bytes);
                *block = unpacker.block_.data();
                return static_cast<la_ssize_t>(unpacker.inflate(unpacker.block_.data(), block_bytes));
            } catch (...) {
                unpacker.gzip_fault_ = std::current_exception();
                return ARCHIVE_FATAL;
            }
        };
        if (plain_) lseek(file_.number(), 0, SEEK_SET);
        const int status = plain_ ? archive_read_open_fd(archive_.get(), file_.number(), block_bytes)
                                  : archive_read_open(archive_.get(), this, nullptr, from_gzip, nullptr);
        if (status != ARCHIVE_OK) complain();
    }

    [[noreturn]] void complain() const {
        if (gzip_fault_) std::rethrow_exception(gzip_fault_);
        const char* said = archive_error_string(archive_.get());
        const std::string_view cause = said != nullptr ? said : "it is damaged or cut short";
        refuse("cannot unpack {}: {}", name_, cause.substr(0, cause.find('\n')));
    }

    std::string block_;
    std::exception_ptr gzip_fault_;
    Index members_ = 0;
    Index declared_ = 0;
    std::shared_ptr<archive> archive_;
#else
    static std::optional<Source> next_member() { return {}; }
    static std::size_t read_member(char* /*to*/, std::size_t /*room*/) { return 0; }

private:
#endif
    std::string name_;
    Descriptor file_;
    Index size_;
    std::unique_ptr<gzFile_s, int (*)(gzFile)> gzip_{nullptr, gzclose};
    bool plain_ = false;
    Index inflated_ = 0;
};

const char* note_on_archives() {
    return KRYLITH_WITH_LIBARCHIVE ? ""
                                   : "; this Krylith was built without libarchive, so it reads no .npz, tar or zip";
}

std::vector<Source> sources_in(const std::string& file) {
    constexpr Index most_members = 4096;
    constexpr Index kept_bytes = 1 << 14;
    Unpacker unpacker(file);
    std::vector<Source> members;
    bool is_archive = false;
    while (std::optional<Source> member = unpacker.next_member()) {
        if (member->path.empty()) return {*member};
        if (member->member >= most_members) refuse("{} has more than {} members; unpack it", file, most_members);
        is_archive = true;
        std::string& start = member->start;
        start.resize(std::min(member->bytes, kept_bytes));
        if (start.empty()) continue;
        if (unpacker.read_member(start.data(), start.size()) != start.size()) refuse("{} is cut short", member->name);
        if (char more = 0; member->bytes <= kept_bytes && unpacker.read_member(&more, 1) > 0)  // compares the checksum
            refuse("{} is damaged: it has more than its {} bytes", member->name, member->bytes);
        members.push_back(std::move(*member));
    }
    if (!is_archive) return {{file, file}};
    std::string rest(block_bytes, '\0');
    while (!unpacker.is_plain() && unpacker.inflate(rest.data(), rest.size()) > 0) {  // up to gzip's checksum
    }
    return members;
}

ByteStream::ByteStream(Source source) : source_(std::move(source)) {
    if (source_.member < 0) unpacker_ = std::make_unique<Unpacker>(source_.file);
}

ByteStream::~ByteStream() = default;

bool ByteStream::is_plain() const { return source_.member < 0 && unpacker_->is_plain(); }

std::size_t ByteStream::read_some(char* to, std::size_t room) {
    std::size_t count = 0;
    if (source_.member < 0) {
        count = is_plain() ? unpacker_->read_at(position_, to, room) : unpacker_->inflate(to, room);
    } else if (position_ < std::ssize(source_.start) || std::ssize(source_.start) == source_.bytes) {
        count = source_.start.copy(to, room, position_);
    } else {
        if (!unpacker_) {
            unpacker_ = std::make_unique<Unpacker>(source_.file);
            for (Index k = 0; k <= source_.member; ++k) {
                if (!unpacker_->next_member()) refuse("{} has changed during this run", source_.file);
            }
            std::string known = source_.start;
            if (!known.empty()) unpacker_->read_member(known.data(), known.size());
        }
        count = unpacker_->read_member(to, room);
        const Index end = position_ + static_cast<Index>(count);
        require_within(end, most_unpacked_bytes(unpacker_->size()), source_.file);
        if (source_.bytes >= 0 && (count == 0 ? end < source_.bytes : end > source_.bytes))
            refuse("{} is damaged: it does not have the {} bytes that the archive states", source_.name, source_.bytes);
    }
    position_ += static_cast<Index>(count);
    return count;
}

std::string ByteStream::read(std::size_t count) {
    std::string bytes(count, '\0');
    std::size_t filled = 0;
    for (std::size_t more = 1; filled < count && more > 0; filled += more)
        more = read_some(&bytes[filled], count - filled);
    bytes.resize(filled);
    return bytes;
}

Index ByteStream::seek(Index byte) {
    if (is_plain()) return position_ = std::min(byte, unpacker_->size());
    std::string passed(std::clamp<Index>(byte - position_, 0, block_bytes), '\0');
    while (position_ < byte && read_some(passed.data(), std::min(std::ssize(passed), byte - position_)) > 0) {
    }
    return position_;
}

Index ByteStream::finish() { return seek(std::numeric_limits<Index>::max()); }

}  // namespace krylith::io
