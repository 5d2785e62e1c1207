#include <fmt/format.h>
#include <rapidcheck/gtest.h>

#include "common/base/secrets.hpp"
#include "tests/support/checks.hpp"

namespace jobtop {
namespace {

constexpr std::array kPlacesOfSecrets{"export HF_TOKEN={}",
                                      "export WANDB_API_KEY=\"{}\"; python3 train.py",
                                      "sbatch --export=ALL,DB_PASS={},SEED=3 job.sh",
                                      "AWS_SECRET_ACCESS_KEY={} aws s3 ls",
                                      "PGPASSWORD='{}' psql",
                                      "python3 fit.py --api-key {} --epochs 3",
                                      "python3 fit.py --hf_token={} --epochs 3",
                                      "java -Ddb.password={} Main",
                                      "could not reach postgres://ada:{}@db:5432/runs",
                                      "scp ada:{}@host",
                                      "git clone https://{}@example.org/lab/code",
                                      "curl -u ada:{} https://example.org",
                                      "curl -H 'Authorization: Bearer {}' https://example.org",
                                      "sent Bearer {} twice",
                                      "GET /data?user=ada&password={}&page=2",
                                      "GET /data?key={}",
                                      "config: {{'password': '{}', 'port': 5}}",
                                      "{{\"apiKey\": \"{}\"}}",
                                      "Namespace(lr=0.1, access_token='{}')",
                                      "password = {}",
                                      "api_key: {}",
                                      "sshpass -p {} ssh host",
                                      "Command '['up.py', '--api-key', '{}']' returned 1",
                                      "HF_TOKEN_RO={}",
                                      "mysql -u ada -p{} runs",
                                      "wandb login {}"};

RC_GTEST_PROP(Secrets, AreMaskedWhereverTheyStand, ()) {
  const auto letters = rc::gen::elementOf(std::string("abcxyzABCXYZ0123456789"));
  const auto secret = "q7" + *rc::gen::container<std::string>(*rc::gen::inRange<std::size_t>(14, 60), letters);
  for (const auto* place : kPlacesOfSecrets) {
    RC_ASSERT(mask_secrets(fmt::format(fmt::runtime(place), secret)) == fmt::format(fmt::runtime(place), "***"));
  }
}

TEST(Secrets, AreKnownByTheirOwnFormOrMayBeAnyWord) {
  EXPECT_EQ(mask_secrets("401 for hf_" + std::string(17, 'A') + "b1cdefgh."), "401 for ***.");
  EXPECT_EQ(mask_secrets("--password sesame --user ada"), "--password *** --user ada");
  EXPECT_EQ(mask_secrets("password=\"open sesame\" next"), "password=\"***\" next");
  EXPECT_EQ(mask_secrets("mysql://ada:p@ss!@db/x"), "mysql://ada:***@db/x");
  EXPECT_EQ(mask_secrets("TOKEN=a1b2\nstep 1\n"), "TOKEN=***\nstep 1\n");
}

TEST(Secrets, LeaveOrdinaryTextAlone) {
  for (const auto* text : {"python3 train.py --tokenizer bert-base --max-tokens 512 --pad_token [PAD] --eos_token_id=2",
                           "TOKENIZERS_PARALLELISM=false HF_TOKEN=$HF_TOKEN HF_HOME=/scratch/hf_cache_for_large_models",
                           "fetch --token-file /home/ada/.token --api-key /etc/key --password-stdin --no-password run",
                           "sort --key=2,2 -k1 key=sample_id --primary-key id --pass 2 two_pass=fast PWD=/home/ada",
                           "bash: syntax error near unexpected token `fi'",
                           "SyntaxError: Unexpected token: else",
                           "KeyError: 'token'",
                           "cat: /etc/passwd: Permission denied",
                           "rsync ada@host:/data/a:b n1:/tmp/x@2",
                           "ssh://git@host:22/code",
                           "apptainer pull docker://ubuntu:22.04@sha256:0123456789abcdef0123",
                           "docker run -u 1000:1000 image",
                           "rsync -u backup:data . && docker run --user ada:staff",
                           "['fit.py', '--token', '--epochs', '3']",
                           "password=$db_pass2 mkdir -pv runs",
                           "spack load hdf5@1.12:1.14",
                           "solve at flow.f90:12@main",
                           "https://example.org:8080/a@b",
                           "mailto:ada@example.org",
                           "ms per token: 12.5, time_per_token=0.03",
                           "std::token::next",
                           "if (token == end)",
                           "python3 -u train.py"}) {
    EXPECT_EQ(mask_secrets(text), text);
  }
}

RC_GTEST_PROP(Secrets, TakeNoLineAway, ()) {
  const std::vector<std::string> pieces{"token", "--password", "=",   ":",  " ", "\"", "'",
                                        "\\",    "@",          "://", "a1", ",", "\n"};
  std::string text;
  for (const auto& piece : *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(pieces))) text += piece;
  const auto once = mask_secrets(text);
  RC_ASSERT(std::count(once.begin(), once.end(), '\n') == std::count(text.begin(), text.end(), '\n'));
}

}  // namespace
}  // namespace jobtop
