// The `lacuna` command's arguments and exit status.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <sstream>

#include "core/src/printable.hpp"
#include "interop/command/actions.hpp"
#include "interop/command/formats.hpp"
#include "interop/command/table_flags.hpp"
#include "lacuna/core/error.hpp"

namespace lacuna::command {
namespace {

constexpr int failure = 1;
constexpr int misuse = 2;
constexpr int unsupported = 3;

// A message may hold names from a file, which must not steer the terminal.
void print_message(const std::string& message, const CLI::App& action) {
  std::istringstream lines("lacuna: " + message);
  for (std::string line; std::getline(lines, line);) fmt::print(stderr, "{}\n", detail::printable(line));
  const std::string flags = flags_named_in(message, action);
  if (!flags.empty()) fmt::print(stderr, "On the command line:{}\n", flags);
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
  add_table_flags(action, request.reading, request.like);
  action.callback([&action, &request, body] {
    for (const CLI::Option* option : action.parse_order()) {
      if (option->get_group() == table_group) request.table_flags.push_back(option->get_name());
    }
    request.reading.on_warning = [&action](const interop::CsvWarning& warning) {
      print_message("warning: " + warning.message, action);
    };
    require_flags_apply(request);
    // `inspect` shows the labels of text columns, and CSV holds them, so a table to match has to give them.
    if ((body == inspect || names_csv(request.destination)) && format_by_name(request.like) == Format::table)
      request.reading.categories = true;
    apply_like(request.like, request.reading);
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
  converting
      .add_option("OUT", request.destination,
                  ".safetensors; for data .npz or .npy too, for a table .csv, for a model .onnx")
      ->required();
  converting
      .add_option("--save-schema", request.schema_destination,
                  "Add the table's schema to this graph or checkpoint, or save it as a new .safetensors file")
      ->type_name("FILE")
      ->group(table_group);
  converting.add_flag("--state,!--no-state", request.exports_state,
                      "In an .onnx file, make each cell that the model assigns an input NAME and an output NAME.next");
  set_body(converting, request, convert);
}

int execute(int argc, char** argv) {
  Request request;
  CLI::App app("Inspects, runs, differentiates and converts models, and data with gaps.", "lacuna");
  app.footer(
      "Models: a Lacuna graph, .onnx, .pb. Data: .safetensors, .npz, .npy, .pose, IDX, and tables such as .csv and "
      ".arff.\n"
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
    print_message(error.what(), *app.get_subcommands().at(0));
    return dynamic_cast<const UnsupportedError*>(&error) != nullptr ? unsupported : failure;
  }
}

}  // namespace
}  // namespace lacuna::command

int main(int argc, char** argv) { return lacuna::command::execute(argc, argv); }
