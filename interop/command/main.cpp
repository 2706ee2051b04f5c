// The `lacuna` command's arguments and exit status.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <sstream>

#include "core/src/printable.hpp"
#include "interop/command/actions.hpp"
#include "lacuna/core/error.hpp"

namespace lacuna::command {
namespace {

constexpr int failure = 1;
constexpr int misuse = 2;
constexpr int unsupported = 3;
constexpr auto table_group = "Tables";
constexpr auto limit_group = "Limits";

// One value at each use, so that it does not swallow a file's name that follows.
CLI::Option* add_repeatable(CLI::App& app, const std::string& flag, std::vector<std::string>& values,
                            const std::string& kind, const std::string& help) {
  return app.add_option(flag, values, help + ". Repeat it for more")->allow_extra_args(false)->type_name(kind);
}

void add_character(CLI::App& app, const std::string& flag, std::optional<char>& character, const std::string& help) {
  const auto set = [flag, &character](const std::string& text) {
    const bool is_tab = text == "tab" || text == "\\t";
    if (!is_tab && text.size() != 1) throw CLI::ValidationError(flag, "it takes one character");
    character = is_tab ? '\t' : text[0];
  };
  app.add_option_function<std::string>(flag, set, help)->type_name("CHARACTER");
}

void add_reading_options(CLI::App& app, interop::CsvOptions& csv) {
  app.option_defaults()->group(table_group);
  add_repeatable(app, "--missing", csv.missing, "VALUE", "A value that marks a gap, as in --missing=-200");
  add_repeatable(app, "--text-columns", csv.text_columns, "NAME", "A column that is text, whatever it holds");
  add_repeatable(app, "--units", csv.units, "SYMBOL", "A symbol to drop from numbers, such as % or kg");
  app.add_flag("--categories", csv.categories, "Read text columns as the arrays codes and codes_valid");
  app.add_flag("--accounting", csv.accounting, "Read (5) and 5- as -5");
  app.add_flag("--ragged-rows", csv.ragged_rows, "Let rows differ in length");
  app.add_option_function<std::string>(
         "--dtype", [&csv](const std::string& name) { csv.dtype = name == "f32" ? DType::f32 : DType::f64; },
         "The type of the numbers; by default f32")
      ->check(CLI::IsMember({"f32", "f64"}));
  add_character(app, "--separator", csv.separator, "The character between cells, or tab");
  add_character(app, "--decimal", csv.decimal, "The decimal mark: a point or a comma");
  app.add_option("--header-line", csv.header_line, "The line of the column names, or 0 for none");
  app.add_option("--first-line", csv.first_line, "The first line of data");
  app.add_option("--last-line", csv.last_line, "The last line of data");
  app.add_option("--keep-empty-rows", csv.keep_empty_rows, "Whether an empty row is a row of gaps: true or false");

  app.option_defaults()->group(limit_group)->always_capture_default();
  const CLI::AsSizeValue size(false);
  app.add_option("--max-bytes", csv.limits.max_bytes, "The most in one file's tensors, such as 8GiB")
      ->transform(CLI::Validator(size).description(""));
  app.add_option("--max-implied-bytes", csv.limits.max_implied_bytes, "The most that a file describes without storing")
      ->transform(CLI::Validator(size).description(""));
  app.add_option("--max-items", csv.limits.max_items, "The most columns, arrays, points or nodes in one file");
}

CLI::App& add_model_action(CLI::App& app, Request& request, const std::string& name, const std::string& help) {
  CLI::App& action = *app.add_subcommand(name, help);
  action.add_option("MODEL", request.file, "A Lacuna graph, .onnx or .pb")->required();
  add_repeatable(action, "--inputs", request.inputs, "FILE",
                 "A data file whose arrays are named as the model's inputs");
  action
      .add_option("--save", request.destination, "A .safetensors, .npz or .npy file; without it, results are printed")
      ->type_name("FILE");
  return action;
}

// The last step in defining an action, since it changes the defaults of the options that follow.
void set_body(CLI::App& action, Request& request, void (*body)(const Request&)) {
  add_reading_options(action, request.reading);
  action.callback([&action, &request, body] {
    for (const CLI::Option* option : action.parse_order()) {
      if (option->get_group() == table_group) request.table_flags.push_back(option->get_name());
    }
    require_flags_apply(request);
    body(request);
  });
}

void add_actions(CLI::App& app, Request& request) {
  CLI::App& inspecting = *app.add_subcommand("inspect", "Prints a model's summary, or a data file's shapes and gaps");
  inspecting.add_option("FILE", request.file, "A model, a checkpoint or a data file")->required();
  set_body(inspecting, request, inspect);

  CLI::App& running = add_model_action(app, request, "run", "Computes values of a model");
  add_repeatable(running, "--output", request.names, "NAME", "A value to compute; by default the model's outputs");
  set_body(running, request, run);

  CLI::App& deriving = add_model_action(app, request, "grad", "Computes gradients of the sum of a model's value");
  deriving.add_option("--of", request.loss, "The value to sum; by default the model's one output")->type_name("NAME");
  add_repeatable(deriving, "--wrt", request.names, "NAME", "A value to differentiate by; by default every parameter");
  set_body(deriving, request, grad);

  CLI::App& converting = *app.add_subcommand("convert", "Saves a model or data in another format");
  converting.add_option("IN", request.file, "A table or a pose becomes the arrays values and valid")->required();
  converting.add_option("OUT", request.destination, ".safetensors; for data .npz or .npy too, for a model .onnx")
      ->required();
  set_body(converting, request, convert);
}

// The readers' errors spell an option as C++ does, such as header_line. These are the flags for those in a message.
std::string flags_named_in(std::string_view message, const CLI::App& action) {
  const std::size_t advice = std::min(message.find("the option "), message.find("Limits::"));
  std::string flags;
  for (const CLI::Option* option : action.get_options()) {
    if (option->get_group() != table_group && option->get_group() != limit_group) continue;
    std::string name = option->get_lnames()[0];
    std::ranges::replace(name, '-', '_');
    if (message.find(name, advice) != std::string_view::npos) flags += " " + option->get_name();
  }
  return flags;
}

// A message may hold names from a file, which must not steer the terminal.
void print_error(const std::string& message) {
  std::istringstream lines("lacuna: " + message);
  for (std::string line; std::getline(lines, line);) fmt::print(stderr, "{}\n", detail::printable(line));
}

int execute(int argc, char** argv) {
  Request request;
  CLI::App app("Inspects, runs, differentiates and converts models, and data with gaps.", "lacuna");
  app.footer(
      "Models: a Lacuna graph, .onnx, .pb. Data: .safetensors, .npz, .npy, .csv, .tsv, .pose, IDX.\n"
      "Exit status 3 means an unsupported op, type or attribute.");
  app.set_version_flag("--version", "lacuna " LACUNA_VERSION);
  // A missing action is caught below, so that a misspelt one is named in its error.
  app.require_subcommand(0, 1);
  add_actions(app, request);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("One of inspect, run, grad and convert");
    if (std::fflush(stdout) != 0) throw Error("cannot write to the standard output");
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : misuse;
  } catch (const std::exception& error) {
    print_error(error.what());
    const std::string flags = flags_named_in(error.what(), *app.get_subcommands().at(0));
    if (!flags.empty()) fmt::print(stderr, "On the command line:{}\n", flags);
    return dynamic_cast<const UnsupportedError*>(&error) != nullptr ? unsupported : failure;
  }
}

}  // namespace
}  // namespace lacuna::command

int main(int argc, char** argv) { return lacuna::command::execute(argc, argv); }
