// How messages look, and where they go.
#include <simdjson.h>

#include <piste/app.h>

#include "service/logging.h"
#include "service/planning/blueprint.h"
#include "unit/assertions.h"
#include "unit/open_app.h"
#include "unit/scratch_folder.h"

namespace piste::test {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;

class Log : public ::testing::Test {
 protected:
  Log() { settings.log.file = folder / "log"; }

  Lines Written(const std::string& name = "log") const {
    Lines lines;
    std::ifstream file(folder / name);
    for (std::string line; std::getline(file, line);) lines.push_back(line);
    return lines;
  }

  ScratchFolder folder;
  service::Settings settings = service::DefaultSettings();
};

TEST_F(Log, TextCannotForgeALineOrDriveATerminal) {
  service::OpenLog(settings).value()(Severity::kWarning, "a\nb\x1b[2J\xc2\x9b\xff é {} %v");
  EXPECT_THAT(Written(), ElementsAre(EndsWith(R"(Z warning a\x0ab\x1b[2J\xc2\x9b\xff é {} %v)")));
}

TEST_F(Log, TextCannotBreakALineTheUnicodeWayOrTurnItRound) {
  const std::string right_to_left{'\xe2', '\x80', '\xae'};
  service::OpenLog(settings).value()(Severity::kWarning, "a\u2028z" + right_to_left);
  EXPECT_THAT(Written(), ElementsAre(EndsWith(R"(a\xe2\x80\xa8z\xe2\x80\xae)")));
}

TEST_F(Log, JsonIsValidWhateverTheMessage) {
  settings.name = "100% \"bank\"";
  settings.log.json = true;
  const engine::Report report = service::OpenLog(settings).value();
  report(Severity::kError, "\"é\\\n\xff");
  std::string euros;
  for (int i = 0; i < 5000; ++i) euros += "€";
  report(Severity::kInfo, euros + "the cure");

  const Lines lines = Written();
  ASSERT_EQ(lines.size(), 2);
  simdjson::dom::parser parser;
  const simdjson::dom::element first = parser.parse(lines[0]);
  EXPECT_EQ(std::string_view(first["message"]), R"("é\\x0a\xff)");
  EXPECT_EQ(std::string_view(first["app"]), settings.name);
  EXPECT_EQ(std::string_view(first["level"]), "error");
  EXPECT_EQ(int64_t(first["pid"]), getpid());
  EXPECT_TRUE(std::string_view(first["time"]).ends_with('Z'));
  EXPECT_TRUE(std::string_view(parser.parse(lines[1])["message"]).ends_with("€the cure"));
  EXPECT_LT(lines[1].size(), 4400);
}

TEST_F(Log, AFileIsAppendedToAndMayBeRotated) {
  folder.Write("log", "earlier\n");
  settings.log.level = Severity::kWarning;
  const engine::Report report = service::OpenLog(settings).value();
  report(Severity::kInfo, "chatter");
  report(Severity::kWarning, "one");
  std::filesystem::rename(folder / "log", folder / "log.1");
  report(Severity::kError, "two");
  EXPECT_THAT(Written("log.1"), ElementsAre("earlier", EndsWith("one")));
  EXPECT_THAT(Written(), ElementsAre(EndsWith("two")));

  settings.log.file = folder / "missing/log";
  EXPECT_ERROR(service::OpenLog(settings).status(), "No such file or directory. Give -l");
}

TEST_F(Log, TheUsersLoggerMayThrowAndIsNotCalledAfterItsApp) {
  Lines seen;
  engine::Report report;
  {
    OpenApp app("bank");
    app.LogTo([&](Severity, std::string_view message) {
      seen.emplace_back(message);
      throw std::runtime_error("full");
    });
    report = service::OpenLog(app.blueprint().settings).value();
    report(Severity::kInfo, "a\nb");
  }
  report(Severity::kError, "from an abandoned thread");
  EXPECT_THAT(seen, ElementsAre("a\\x0ab"));
}

}  // namespace
}  // namespace piste::test
