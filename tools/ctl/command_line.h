// A small front for CLI11, which is too slow to compile in every file that adds a command.
#pragma once

#include <absl/status/status.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace skiff::ctl {

// Describes one command, or a group of them. A name with leading dashes is a flag, and any other is
// positional. Parsing writes to the targets, so they must outlive the CommandLine.
class Command {
 public:
  using Action = std::function<absl::Status()>;
  // Takes in one value, or says what is wrong with it.
  using Reader = std::function<absl::Status(const std::string&)>;

  struct Argument {
    std::string name;
    std::string value_name{};  // Shown in the help.
    std::string help;
    bool required = false;
    std::string variable{};  // In the environment. It stands in for a flag that is not given.
  };

  Command AddCommand(const std::string& name, const std::string& help);
  Command& Add(const Argument& argument, Reader reader);
  Command& AddSwitch(const std::string& name, const std::string& help, bool& target);
  // Takes the words after "--", unread.
  Command& AddRest(std::vector<std::string>& target);
  Command& Examples(const std::string& lines);
  // `action` runs after the whole line has been read.
  Command& Does(Action action);

 private:
  friend class CommandLine;
  struct Shared {
    Action chosen;
    std::vector<std::pair<CLI::App*, std::vector<std::string>*>> rests;
  };

  Command(CLI::App& app, Shared& shared) : app_(&app), shared_(&shared) {}

  CLI::App* app_;
  Shared* shared_;
};

// For an Action to end the program with `code`, and no message.
absl::Status ExitWith(int code);

// What a Reader says about `text` that is not `what`.
absl::Status Expected(const std::string& what, const std::string& text);

Command::Reader Into(std::string& target);
Command::Reader Into(std::optional<std::string>& target);
// A decimal number from `min` to `max`.
Command::Reader Into(std::optional<int64_t>& target, int64_t min = 0, int64_t max = INT64_MAX);
// A positive duration with units, such as 1m30s.
Command::Reader Into(std::chrono::milliseconds& target);

class CommandLine {
 public:
  CommandLine(const std::string& program, const std::string& help, const std::string& version);
  ~CommandLine();

  // Its flags are accepted anywhere on the line.
  Command root() { return {*app_, shared_}; }

  // Returns the exit code: 0, 1 if the command failed, 2 if the line is wrong, or ExitWith()'s.
  int Run(int argc, char** argv);

 private:
  void Parse(int argc, char** argv);

  std::unique_ptr<CLI::App> app_;
  std::string version_;
  Command::Shared shared_;
};

}  // namespace skiff::ctl
