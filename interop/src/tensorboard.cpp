#include "lacuna/interop/tensorboard.hpp"

#include <google/protobuf/unknown_field_set.h>

#include <bit>
#include <cerrno>
#include <chrono>
#include <random>

#include "core/src/files.hpp"
#include "interop/src/reading.hpp"

namespace lacuna::interop {
namespace {

// Seven fields do not call for a schema, so messages are put together by the numbers in TensorBoard's own.
using Message = google::protobuf::UnknownFieldSet;
enum EventField { wall_time_field = 1, step_field = 2, file_version_field = 3, summary_field = 5 };
enum SummaryField { value_field = 1 };
enum ValueField { tag_field = 1, simple_value_field = 2 };

std::string serialized(const Message& message) {
  std::string bytes;
  message.SerializeToString(&bytes);
  return bytes;
}

// CRC-32C, which is not the CRC that zlib has, masked as TensorFlow's records do it.
std::uint32_t masked_crc(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<std::uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0x82F63B78U : 0);
  }
  return std::rotr(~crc, 15) + 0xA282EAD8U;
}

template <class T> std::string bytes_of(T value) { return {reinterpret_cast<const char*>(&value), sizeof value}; }

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

[[noreturn]] void fail_to_write() { fail("cannot write the file: {}", std::generic_category().message(errno)); }

// One write for the whole record keeps those of different threads apart.
void append(std::FILE* file, Message& event) {
  event.AddFixed64(wall_time_field, std::bit_cast<std::uint64_t>(seconds_since_1970()));
  const std::string data = serialized(event);
  const std::string length = bytes_of<std::uint64_t>(data.size());
  const std::string record = length + bytes_of(masked_crc(length)) + data + bytes_of(masked_crc(data));
  if (std::fwrite(record.data(), record.size(), 1, file) != 1 || std::fflush(file) != 0) fail_to_write();
}

}  // namespace

TensorBoardWriter::TensorBoardWriter(const std::filesystem::path& folder)
    // TensorBoard reads a run's files in the order of their names.
    : path_(folder / fmt::format("events.out.tfevents.{:.6f}.{:08x}", seconds_since_1970(), std::random_device()())) {
  with_path("logging to", folder, [&] {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) fail("cannot make the folder: {}", error.message());
    std::FILE* const file = std::fopen(path_.c_str(), "wbxe");
    if (file == nullptr) fail_to_write();
    file_.reset(file, detail::CloseFile());
    Message event;
    event.AddLengthDelimited(file_version_field, "brain.Event:2");
    append(file, event);
  });
}

void TensorBoardWriter::add_scalar(std::string_view tag, double value, std::int64_t step) const {
  if (!file_) fail("add_scalar: this TensorBoardWriter was moved from");
  Message scalar;
  scalar.AddLengthDelimited(tag_field, std::string(tag));
  scalar.AddFixed32(simple_value_field, std::bit_cast<std::uint32_t>(static_cast<float>(value)));
  Message summary;
  summary.AddLengthDelimited(value_field, serialized(scalar));
  Message event;
  event.AddVarint(step_field, step);
  event.AddLengthDelimited(summary_field, serialized(summary));
  with_path("logging to", path_, [&] { append(file_.get(), event); });
}

}  // namespace lacuna::interop
