// All that a subcommand prints. Results go to stdout, for people or as JSON lines, and the rest
// goes to stderr. Any bytes may be given: nothing that is printed can drive a terminal.
#pragma once

#include <absl/status/status.h>

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace piste::command {

struct Json {
  std::string text;
};

// An empty one shows as "-" or null.
using Cell = std::variant<std::monostate, bool, int64_t, std::string, Json>;

struct Table {
  // The members' names in JSON, such as "next_offset". People see NEXT OFFSET.
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows;
};

enum ExitStatus { kDone = 0, kFailed = 1, kMisused = 2, kUnconfirmed = 3 };

// An error in the command line itself, which ends the command with kMisused.
absl::Status Misuse(std::string_view message);
ExitStatus ExitStatusOf(const absl::Status& status);

// Any thread may use it.
class Console {
 public:
  Console(bool json, bool yes);

  bool json() const { return json_; }

  // In aligned columns, or as one JSON object for each row.
  void Print(const Table& table);
  // A result in a sentence. With --json, it is {"message": ...}.
  void Say(std::string_view sentence);
  // One line of JSON, with or without --json.
  void Print(const Json& line);
  // Sends on what was printed. It fails if any of it could not be written.
  absl::Status Flush();

  // For stderr.
  void Note(std::string_view sentence);

  // Shows the steps. Without --yes it gives an error to return, which exits with kUnconfirmed.
  absl::Status Confirm(const std::vector<std::string>& plan);

 private:
  friend class Progress;

  void Write(std::string_view line);
  // An empty one clears it.
  void DrawBar(std::string_view bar);
  void ClearBar();

  const bool json_;
  const bool yes_;
  const bool stdout_is_terminal_;
  std::mutex mutex_;
  bool bar_drawn_ = false;
};

// A bar on stderr, if that is a terminal and the work lasts. It is gone when this is destroyed.
class Progress {
 public:
  // With a total of 0, only the count is shown.
  Progress(Console& console, std::string_view label, int64_t total = 0);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Cheap enough to call for each record.
  void Show(int64_t done) { Show(done, total_); }
  void Show(int64_t done, int64_t total);

 private:
  Console& console_;
  const std::string label_;
  const int64_t total_;
  const bool visible_;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace piste::command
