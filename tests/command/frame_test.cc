// What needs no server: the command line, `new`, and the refusals that come before connecting.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "run_piste.h"
#include "unit/scratch_folder.h"

namespace piste::real {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(CommandLine, NamesTheMistakeAndExitsWithTwo) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> mistakes{
      {{}, "a subcommand is needed"},
      {{"state"}, "dump"},
      {{"tial"}, "Did you mean \"tail\"?"},
      {{"state", "dupm"}, "Did you mean \"dump\"? See `piste state --help`"},
      {{"tail"}, "TOPIC is required"},
      {{"tail", "t", "--folow"}, "Did you mean \"--follow\"?"},
      {{"tail", "t", "--limit", "ten"}, "--limit: expected a whole number"},
      {{"tail", "t", "--from", "yesterday"}, "--from"},
      {{"tail", "t", "--format", "xml"}, "raw, protobuf, json or avro"},
      {{"tail", "t", "--type", "Payment"}, "needs --proto"},
      {{"tail", "t", "--proto", PAYMENTS_PROTO}, "piste.examples.Payment, piste.examples.Balance"},
      {{"produce", "t", "--create", "0"}, "1 to 10000"},
      {{"dev", "down", "--dir", ""}, "needs a folder"}};
  for (const auto& [arguments, complaint] : mistakes) {
    const Outcome outcome = RunPiste(arguments);
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(complaint));
    EXPECT_EQ(outcome.out, "");
  }
}

TEST(CommandLine, TheLocalServersFailUnderItsName) {
  const test::ScratchFolder folder;
  folder.Write("file", "");
  const Outcome outcome = RunPiste({"dev", "up", "--dir", folder / "file"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, ::testing::StartsWith("piste dev: "));
}

TEST(CommandLine, RepeatsNoArgumentThatMayBeASecret) {
  for (const char* stray : {"hunter2", "--password=hunter2"}) {
    const Outcome outcome = RunPiste({"tail", "t", stray});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, Not(HasSubstr("hunter2")));
    EXPECT_THAT(outcome.err, HasSubstr("is not expected"));
  }
}

TEST(CommandLine, EscapesWhatCouldDriveATerminal) {
  EXPECT_THAT(RunPiste({"new", "é\x1b[2J\n\xc2\x9b\xff\xe2\x80\xae\xe2\x80\xac"}).err,
              HasSubstr(R"(é\x1b[2J\x0a\xc2\x9b\xff\xe2\x80\xae\xe2\x80\xac)"));
}

TEST(ProtoFile, ThatIsFaultyIsNamedWithItsFault) {
  const test::ScratchFolder folder;
  folder.Write("syntax.proto", "syntax = \"proto3\";\nmessage A { int64 a = }");
  folder.Write("type.proto", "syntax = \"proto3\"; message A { Money a = 1; }");
  folder.Write("import.proto", "syntax = \"proto3\"; import \"shop/money.proto\";");
  folder.Write("cycle.proto", "syntax = \"proto3\"; import \"cycle.proto\";");
  for (const auto& [file, fault] : {std::pair{"syntax.proto", "line 2"},
                                    {"type.proto", "\"Money\" is not defined"},
                                    {"import.proto", "shop/money.proto: it is not found"},
                                    {"cycle.proto", "import each other"},
                                    {"absent.proto", "No such file"}}) {
    const Outcome outcome = RunPiste({"tail", "t", "--proto", folder / file});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, ::testing::AllOf(HasSubstr(file), HasSubstr(fault)));
  }
}

TEST(New, RefusesBadNamesAndWhatExists) {
  const test::ScratchFolder folder;
  const auto make = [&](const std::string& name) {
    return RunProgram({"env", "-C", folder.path(), PISTE_PROGRAM, "new", "--", name});
  };
  for (const char* name : {"", "..", "a/b", "my shop", "-x", "1st", "a\"b", "a;b", "café"})
    EXPECT_EQ(make(name).status, 2) << name;
  EXPECT_EQ(make(std::string(51, 'a')).status, 2);
  EXPECT_TRUE(fs::is_empty(folder.path()));

  folder.Write("folder/main.cc", "mine");
  folder.Write("file", "mine");
  for (const char* name : {"folder", "file"})
    EXPECT_THAT(make(name).err, HasSubstr("exists already"));
  EXPECT_EQ(fs::file_size(folder / "folder/main.cc"), 4U);
  EXPECT_EQ(make("shop").status, 0);
  EXPECT_TRUE(fs::exists(folder / "shop/CMakeLists.txt"));
}

}  // namespace
}  // namespace piste::real
