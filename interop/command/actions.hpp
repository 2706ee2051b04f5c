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
  /// Its limits hold for every kind of file.
  interop::CsvOptions reading;
};

void inspect(const Request& request);
void run(const Request& request);
void grad(const Request& request);
void convert(const Request& request);

}  // namespace lacuna::command
