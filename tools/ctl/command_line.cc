#include "command_line.h"

#include <absl/strings/cord.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/time/time.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <iostream>
#include <utility>

#include "output.h"

namespace skiff::ctl {
namespace {

constexpr int kFailed = 1;
constexpr int kMisused = 2;
// Stands in for the word "++", which CLI11 would take for syntax. No argument can be this.
constexpr std::string_view kPluses("++\0", 3);
constexpr char kExitCode[] = "skiffctl/exit-code";

}  // namespace

Command Command::AddCommand(const std::string& name, const std::string& help) {
  return {*app_->add_subcommand(name, help)
               ->footer("Flags for every command, such as --endpoints, are in: skiffctl --help"),
          *shared_};
}

Command& Command::Add(const Argument& argument, Reader reader) {
  const auto read = [name = argument.name, reader = std::move(reader)](const std::string& text) {
    const absl::Status status = reader(text == kPluses ? "++" : text);
    if (!status.ok()) throw CLI::ValidationError(name, std::string(status.message()));
  };
  app_->add_option_function<std::string>(argument.name, read, argument.help)
      ->type_name(argument.value_name)
      ->required(argument.required)
      ->envname(argument.variable);
  return *this;
}

Command& Command::AddSwitch(const std::string& name, const std::string& help, bool& target) {
  app_->add_flag(name, target, help);
  return *this;
}

Command& Command::AddRest(std::vector<std::string>& target) {
  shared_->rests.emplace_back(app_, &target);
  return *this;
}

Command& Command::Examples(const std::string& lines) {
  app_->footer("Examples:\n" + lines);
  return *this;
}

Command& Command::Does(Action action) {
  app_->callback([shared = shared_, action = std::move(action)] { shared->chosen = action; });
  return *this;
}

absl::Status ExitWith(int code) {
  if (code == 0) return absl::OkStatus();
  absl::Status status = absl::AbortedError("");
  status.SetPayload(kExitCode, absl::Cord(absl::string_view(std::to_string(code))));
  return status;
}

absl::Status Expected(const std::string& what, const std::string& text) {
  return absl::InvalidArgumentError("expected " + what + ", not \"" + text + "\"");
}

Command::Reader Into(std::string& target) {
  return [&target](const std::string& text) {
    target = text;
    return absl::OkStatus();
  };
}

Command::Reader Into(std::optional<std::string>& target) {
  return [&target](const std::string& text) { return Into(target.emplace())(text); };
}

Command::Reader Into(std::optional<int64_t>& target, int64_t min, int64_t max) {
  return [&target, min, max](const std::string& text) {
    if (absl::SimpleAtoi(text, &target.emplace()) && *target >= min && *target <= max) {
      return absl::OkStatus();
    }
    return Expected(absl::StrCat("a whole number from ", min, " to ", max), text);
  };
}

Command::Reader Into(std::chrono::milliseconds& target) {
  return [&target](const std::string& text) {
    absl::Duration duration;
    if (!absl::ParseDuration(text, &duration) || duration < absl::Milliseconds(1) ||
        duration > absl::Hours(1'000'000)) {
      return Expected("a duration from 1ms to 1000000h, such as 30s", text);
    }
    target = absl::ToChronoMilliseconds(duration);
    return absl::OkStatus();
  };
}

CommandLine::CommandLine(const std::string& program, const std::string& help,
                         const std::string& version)
    : app_(std::make_unique<CLI::App>(help, program)), version_(program + " " + version) {
  app_->fallthrough()->require_subcommand(0, 1);
}

CommandLine::~CommandLine() = default;

void CommandLine::Parse(int argc, char** argv) {
  const auto parse = [&](char** end) {
    std::vector<std::string> backwards(argv + 1, end);
    std::ranges::reverse(backwards);
    std::ranges::replace(backwards, std::string("++"), std::string(kPluses));
    app_->parse(backwards);
  };
  char** end = argv + argc;
  if (char** const dashes = std::find(argv, end, std::string_view("--")); dashes != end) {
    // Parse the words before "--" first, to learn whether the command takes the rest unparsed.
    try {
      parse(dashes);
    } catch (const CLI::ParseError&) {  // NOLINT(bugprone-empty-catch): it comes again below.
    }
    for (const auto& [command, rest] : shared_.rests) {
      if (command->parsed()) rest->assign(dashes + 1, std::exchange(end, dashes));
    }
  }
  parse(end);
}

int CommandLine::Run(int argc, char** argv) {
  const auto complain = [&](std::string_view message) {
    std::cerr << app_->get_name() << ": " << Printable(message) << "\n";
  };
  // --version prints the version only when it is alone. Elsewhere it is a machine-id command's
  // --version in the wrong place, which must not look like success.
  if (argc <= 2) app_->set_version_flag("--version", version_);
  try {
    Parse(argc, argv);
  } catch (const CLI::Success& done) {
    return app_->exit(done);
  } catch (const CLI::ParseError& error) {
    complain(std::string(error.what()) + " (see --help)");
    return kMisused;
  }
  if (!shared_.chosen) {
    std::cerr << app_->help();
    return kMisused;
  }
  absl::Status status = shared_.chosen();
  if (!std::cout.flush()) status.Update(absl::DataLossError("cannot write the output"));
  if (status.ok()) return 0;
  if (const auto code = status.GetPayload(kExitCode)) return std::stoi(std::string(*code));
  complain(std::string(status.message()));
  return kFailed;
}

}  // namespace skiff::ctl
