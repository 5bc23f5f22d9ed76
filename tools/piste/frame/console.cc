#include "frame/console.h"

#include <absl/strings/ascii.h>
#include <absl/strings/cord.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "codec/json/document.h"
#include "codec/row_json.h"
#include "printable.h"

namespace piste::command {
namespace {

constexpr const char* kExitStatusPayload = "piste/exit";
constexpr std::chrono::milliseconds kFirstDraw(400);
constexpr std::chrono::milliseconds kRedraw(100);
constexpr int64_t kBarWidth = 24;

absl::Status EndingWith(ExitStatus exit, absl::Status status) {
  status.SetPayload(kExitStatusPayload, absl::Cord(std::to_string(exit)));
  return status;
}

// For any but bytes.
std::string AsJson(const Cell& cell) {
  if (const auto* flag = std::get_if<bool>(&cell)) return *flag ? "true" : "false";
  if (const auto* number = std::get_if<int64_t>(&cell)) return std::to_string(*number);
  if (const auto* json = std::get_if<Json>(&cell)) return json->text;
  return "null";
}

std::string AsMember(const std::string& name, const Cell& cell) {
  const auto* bytes = std::get_if<std::string>(&cell);
  if (bytes == nullptr) return fmt::format("\"{}\":{}", name, AsJson(cell));
  std::string member;
  codec::AppendBytesMember(name, *bytes, member);
  return member;
}

std::string AsText(const Cell& cell) {
  if (std::holds_alternative<std::monostate>(cell)) return "-";
  if (const auto* flag = std::get_if<bool>(&cell)) return *flag ? "yes" : "no";
  if (const auto* bytes = std::get_if<std::string>(&cell)) return Printable(*bytes);
  return PrintableJson(AsJson(cell));
}

// In a terminal's columns, as fmt reckons them: padding to the size adds what the text lacks.
size_t Width(const std::string& text) {
  if (std::ranges::all_of(text, absl::ascii_isascii)) return text.size();
  return 2 * text.size() - fmt::formatted_size("{:{}}", text, text.size());
}

std::vector<std::string> Aligned(const Table& table) {
  // A longer cell sticks out, or every row would be as long.
  constexpr size_t kWidestColumn = 80;
  std::vector<std::string> lines(table.rows.size() + 1);
  for (size_t column = 0; column < table.columns.size(); ++column) {
    std::vector<std::string> texts{
        absl::StrReplaceAll(absl::AsciiStrToUpper(table.columns[column]), {{"_", " "}})};
    bool numbers = false;
    for (const std::vector<Cell>& row : table.rows) {
      texts.push_back(AsText(row.at(column)));
      numbers |= std::holds_alternative<int64_t>(row[column]);
    }
    size_t width = 0;
    for (const std::string& text : texts) {
      if (Width(text) <= kWidestColumn) width = std::max(width, Width(text));
    }
    const bool last = column + 1 == table.columns.size();
    for (size_t i = 0; i < lines.size(); ++i) {
      const std::string padding(numbers || !last ? width - std::min(width, Width(texts[i])) : 0,
                                ' ');
      lines[i] += (numbers ? padding + texts[i] : texts[i] + padding) + (last ? "" : "  ");
    }
  }
  return lines;
}

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

absl::Status Misuse(std::string_view message) {
  return EndingWith(kMisused, absl::InvalidArgumentError(std::string(message)));
}

ExitStatus ExitStatusOf(const absl::Status& status) {
  if (status.ok()) return kDone;
  const auto exit = status.GetPayload(kExitStatusPayload);
  return exit ? static_cast<ExitStatus>(std::stoi(std::string(*exit))) : kFailed;
}

Console::Console(bool json, bool yes)
    : json_(json), yes_(yes), stdout_is_terminal_(isatty(STDOUT_FILENO) != 0) {}

void Console::Print(const Table& table) {
  if (!json_) {
    for (const std::string& line : Aligned(table)) Write(line);
    return;
  }
  for (const std::vector<Cell>& row : table.rows) {
    std::vector<std::string> members(row.size());
    for (size_t i = 0; i < row.size(); ++i) members[i] = AsMember(table.columns.at(i), row[i]);
    Print(Json{fmt::format("{{{}}}", absl::StrJoin(members, ","))});
  }
}

void Console::Say(std::string_view sentence) {
  if (json_) {
    Print(Table{{"message"}, {{Printable(sentence)}}});
  } else {
    Write(Printable(sentence));
  }
  Flush().IgnoreError();  // The stream keeps its error for the last Flush.
}

void Console::Print(const Json& line) { Write(PrintableJson(line.text)); }

absl::Status Console::Flush() {
  if (std::fflush(stdout) != 0) return absl::ErrnoToStatus(errno, "cannot write the output");
  return std::ferror(stdout) != 0 ? absl::DataLossError("cannot write the output")
                                  : absl::OkStatus();
}

void Console::Note(std::string_view sentence) {
  Flush().IgnoreError();
  const std::lock_guard lock(mutex_);
  ClearBar();
  std::fputs((Printable(sentence) + "\n").c_str(), stderr);
}

absl::Status Console::Confirm(const std::vector<std::string>& plan) {
  if (json_) {
    std::vector<std::string> steps(plan.size());
    for (size_t i = 0; i < plan.size(); ++i) steps[i] = codec::json::Quoted(Printable(plan[i]));
    Print(Table{{"plan", "confirmed"}, {{Json{"[" + absl::StrJoin(steps, ",") + "]"}, yes_}}});
  } else {
    Say("Plan:");
    for (const std::string& step : plan) Say("  - " + step);
  }
  if (yes_) return Flush();
  return EndingWith(kUnconfirmed,
                    absl::CancelledError("nothing was changed. Add --yes to carry the plan out"));
}

void Console::Write(std::string_view line) {
  const std::lock_guard lock(mutex_);
  if (stdout_is_terminal_) ClearBar();
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fputc('\n', stdout);
}

void Console::DrawBar(std::string_view bar) {
  const std::lock_guard lock(mutex_);
  ClearBar();
  bar_drawn_ = !bar.empty();
  // A bar that wraps could not be cleared.
  std::fputs(fmt::format("{:.{}}", bar, TerminalWidth() - 1).c_str(), stderr);
}

void Console::ClearBar() {
  if (bar_drawn_) std::fputs("\r\x1b[K", stderr);
  bar_drawn_ = false;
}

Progress::Progress(Console& console, std::string_view label, int64_t total)
    : console_(console),
      label_(Printable(label)),
      total_(total),
      visible_(isatty(STDERR_FILENO) != 0),
      next_draw_(std::chrono::steady_clock::now() + kFirstDraw) {}

Progress::~Progress() { console_.DrawBar(""); }

void Progress::Show(int64_t done, int64_t total) {
  if (!visible_ || std::chrono::steady_clock::now() < next_draw_) return;
  next_draw_ = std::chrono::steady_clock::now() + kRedraw;
  if (total <= 0) {
    console_.DrawBar(fmt::format("{}: {}", label_, done));
    return;
  }
  const double part = std::clamp(static_cast<double>(done) / static_cast<double>(total), 0.0, 1.0);
  const std::string filled(static_cast<size_t>(part * kBarWidth), '#');
  console_.DrawBar(
      fmt::format("[{:.<{}}] {:3}% {}", filled, kBarWidth, static_cast<int>(part * 100), label_));
}

}  // namespace piste::command
