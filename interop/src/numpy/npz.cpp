#include <zip.h>

#include <list>
#include <utility>

#include "core/src/files.hpp"
#include "interop/src/numpy/npy.hpp"
#include "lacuna/interop/numpy.hpp"

namespace lacuna::interop {
namespace {

template <auto Release> struct Releaser {
  void operator()(auto* handle) const { Release(handle); }
};

using Archive = std::unique_ptr<zip_t, Releaser<zip_discard>>;
using Member = std::unique_ptr<zip_file_t, Releaser<zip_fclose>>;
using ZipSource = std::unique_ptr<zip_source_t, Releaser<zip_source_free>>;

constexpr std::string_view extension = ".npy";

void require(bool succeeded, zip_t* archive) {
  if (!succeeded) fail("{}", zip_strerror(archive));
}

Archive open_archive(const std::filesystem::path& path) {
  int code = ZIP_ER_OK;
  Archive archive(zip_open(path.c_str(), ZIP_RDONLY, &code));
  if (archive) return archive;
  if (code == ZIP_ER_NOZIP) fail("the file is truncated, or is not a zip archive as a .npz file is");
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  fail("cannot open the archive: {}", cause);
}

Tensor read_member(zip_t* archive, const zip_stat_t& entry, Budget& budget) {
  const Member member(zip_fopen_index(archive, entry.index, 0));
  require(member != nullptr, archive);
  const auto try_read = [&](void* destination, std::uint64_t bytes) {
    const zip_int64_t count = zip_fread(member.get(), destination, bytes);
    if (count < 0) fail("the archive is damaged: {}", zip_file_strerror(member.get()));
    return std::cmp_equal(count, bytes);
  };
  const auto read = [&](void* destination, std::uint64_t bytes) {
    if (!try_read(destination, bytes)) fail("the array is truncated");
  };
  Tensor tensor = read_npy({read, entry.size}, budget);
  // Reading on also makes libzip verify the checksum.
  if (char extra = 0; try_read(&extra, 1)) fail("the array is longer than the archive says");
  return tensor;
}

NamedTensors read_npz(const std::filesystem::path& path, Budget budget) {
  const std::uint64_t file_bytes = detail::InputFile(path).size();
  const Archive archive = open_archive(path);
  const zip_int64_t count = zip_get_num_entries(archive.get(), 0);
  budget.require_items(count, "arrays");
  NamedTensors tensors;
  std::uint64_t room = inflated_at_most(file_bytes);
  for (zip_int64_t index = 0; index < count; ++index) {
    zip_stat_t entry;
    require(zip_stat_index(archive.get(), index, 0, &entry) == 0, archive.get());
    std::string_view name = entry.name;
    if (name.ends_with('/') && entry.size == 0) continue;
    if (name.ends_with(extension)) name.remove_suffix(extension.size());
    detail::with_context([&] { return "array " + quote(name); },
                         [&] {
                           if (entry.size > room)
                             fail("it claims {} bytes, which a file of {} cannot hold", entry.size, file_bytes);
                           room -= entry.size;
                           if (!tensors.emplace(name, read_member(archive.get(), entry, budget)).second)
                             fail("it appears twice");
                         });
  }
  return tensors;
}

// An archive that is put together in memory, since libzip cannot write through an AtomicFile.
class ArchiveBuilder {
 public:
  ArchiveBuilder() : bytes_(zip_source_buffer_create(nullptr, 0, 0, nullptr)) {
    if (bytes_) archive_.reset(zip_open_from_source(bytes_.get(), ZIP_TRUNCATE, nullptr));
    if (!archive_) fail("out of memory");
    zip_source_keep(bytes_.get());
  }

  void add(const std::string& name, const Tensor& tensor) {
    if (name.find('\0') != std::string::npos) fail("a name in an archive cannot hold a NUL");
    auto& [header, packed] = arrays_.emplace_back(npy_header(tensor), tensor.contiguous());
    const zip_buffer_fragment_t parts[] = {
        {reinterpret_cast<zip_uint8_t*>(header.data()), header.size()},
        {reinterpret_cast<zip_uint8_t*>(const_cast<std::byte*>(packed.view().bytes())),
         static_cast<zip_uint64_t>(packed.size() * size_of(packed.dtype()))}};
    zip_t* const archive = archive_.get();
    zip_source_t* const source = zip_source_buffer_fragment(archive, parts, std::size(parts), 0);
    require(source != nullptr, archive);
    const zip_int64_t index = zip_file_add(archive, (name + std::string(extension)).c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    // The date is the format's first, 1 January 1980, so that equal tensors give equal files.
    require(index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
                zip_file_set_dostime(archive, index, 0, 1 << 5 | 1, 0) == 0,
            archive);
  }

  void write_to(detail::AtomicFile& file) {
    // libzip writes nothing for an archive without members, which is its end record alone.
    if (arrays_.empty()) return file.write(std::string("PK\5\6").append(18, '\0'));
    require(zip_close(archive_.get()) == 0, archive_.get());
    static_cast<void>(archive_.release());
    std::string piece(1 << 16, '\0');
    zip_int64_t count = zip_source_open(bytes_.get());
    while (count >= 0 && (count = zip_source_read(bytes_.get(), piece.data(), piece.size())) > 0)
      file.write(piece.data(), count);
    if (count < 0) fail("{}", zip_error_strerror(zip_source_error(bytes_.get())));
  }

 private:
  std::list<std::pair<std::string, Tensor>> arrays_;  // libzip reads these only when the archive is closed.
  ZipSource bytes_;
  Archive archive_;
};

}  // namespace

NamedTensors load_npz(const std::filesystem::path& path, const Limits& limits) {
  return with_path("loading", path, [&] { return read_npz(path, Budget(limits)); });
}

void save_npz(const std::filesystem::path& path, const NamedTensors& tensors) {
  with_path("saving", path, [&] {
    ArchiveBuilder archive;
    for (const auto& named : tensors) {
      detail::with_context([&] { return "array " + quote(named.first); },
                           [&] { archive.add(named.first, named.second); });
    }
    detail::AtomicFile file(path);
    archive.write_to(file);
    file.commit();
  });
}

}  // namespace lacuna::interop
