#pragma once

#include <string>
#include <vector>

#include "lacuna/interop/csv.hpp"

// What the command does, apart from how it is asked.
namespace lacuna::command {

struct Request {
  std::string file;
  /// Where the result goes. Without it, `run` and `grad` print theirs.
  std::string destination;
  std::vector<std::string> inputs;
  /// The values to compute, or those to differentiate by.
  std::vector<std::string> names;
  std::string loss;
  /// Where `convert` saves the schema of its table.
  std::string schema_destination;
  /// Whether an ONNX file that `convert` writes takes and gives the model's state.
  std::optional<bool> exports_state;
  /// The table or the model whose schema `reading` is to take.
  std::string like;
  /// Its limits hold for other systems' files of every kind.
  interop::CsvOptions reading;
  /// Those of the flags for tables that were given.
  std::vector<std::string> table_flags;
};

/// Throws for a flag for tables that none of the request's files would heed.
void require_flags_apply(const Request& request);

void inspect(const Request& request);
void run(const Request& request);
void grad(const Request& request);
void convert(const Request& request);

}  // namespace lacuna::command
