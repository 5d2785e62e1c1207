// The kinds of finding that only the whole job shows. Their checks are in viewer/diagnosis/findings, but settings and
// recordings name them too.
#include "common/rules/rule_list.hpp"

namespace jobtop {

const Rule kStalled{.id = FindingKind{15},
                    .name = "stalled",
                    .of_many = "are not moving",
                    .settings = {&kStallSeconds, &kSpinSeconds},
                    .shows = {{FindingVariant::kPlain, Symptom::kStandstill},
                              {FindingVariant::kHang, Symptom::kHang},
                              {FindingVariant::kQuiet, Symptom::kQuiet}},
                    .explains = {Symptom::kMpiTime, Symptom::kStoppedLog, Symptom::kIdleGpus}};

const Rule kSeparateCopies{.id = FindingKind{22},
                           .name = "separate-copies",
                           .of_many = "run as unconnected copies",
                           .explains = {Symptom::kSlowRanks, Symptom::kMpiTime}};

const Rule kTimeLimit{.id = FindingKind{30}, .name = "time-limit", .of_many = "will run out of time"};

const Rule kRankExit{.id = FindingKind{1},
                     .name = "rank-exit",
                     .of_many = "have lost a rank",
                     .settings = {&kOddRankSeconds},
                     .shows = {{FindingVariant::kKilledForMemory, Symptom::kLostToMemory}},
                     .explains = {Symptom::kSlowRanks, Symptom::kMpiTime, Symptom::kIdleCores, Symptom::kIdleGpus,
                                  Symptom::kIdleNodes, Symptom::kQuiet, Symptom::kStandstill, Symptom::kHang},
                     .holds_up_job = true};

const Rule kMpiBound{.id = FindingKind{21},
                     .name = "mpi-bound",
                     .of_many = "spend most of their time in MPI",
                     .settings = {&kMpiBoundPercent},
                     .shows = {{FindingVariant::kPlain, Symptom::kMpiTime}}};

const Rule kOddRank{.id = FindingKind{4},
                    .name = "odd-rank",
                    .of_many = "have a rank that is out of step",
                    .settings = {&kOddRankSeconds, &kSlowRankSeconds},
                    .shows = {{FindingVariant::kMerelySlow, Symptom::kSlowRanks}},
                    .explains = {Symptom::kSlowRanks, Symptom::kMpiTime, Symptom::kIdleCores, Symptom::kIdleGpus,
                                 Symptom::kIdleNodes, Symptom::kQuiet, Symptom::kStandstill, Symptom::kHang,
                                 Symptom::kBlockedInKernel, Symptom::kStoppedLog, Symptom::kStarvedGpus},
                    .holds_up_job = true};

const Rule kNoProgress{.id = FindingKind{31},
                       .name = "no-progress",
                       .of_many = "compute without progress",
                       .shows = {{FindingVariant::kPlain, Symptom::kStoppedLog}},
                       .explains = {Symptom::kQuiet, Symptom::kSlowRanks, Symptom::kMpiTime}};

const Rule kBadLink{.id = FindingKind{28},
                    .name = "bad-link",
                    .of_many = "have a slow or faulty network link",
                    .settings = {&kLinkErrors}};

const Rule kIdleNode{.id = FindingKind{16},
                     .name = "idle-node",
                     .of_many = "leave nodes idle",
                     .settings = {&kEmptyNodeSeconds, &kSleepingNodeSeconds},
                     .shows = {{FindingVariant::kPlain, Symptom::kIdleNodes}}};

const Rule kOddTask{.id = FindingKind{27}, .name = "odd-task", .of_many = "are far larger or slower than the others"};

// A job that is not running.
const Rule kHopelessWait{.id = FindingKind{36}, .name = "cannot-start", .of_many = "cannot start"};
const Rule kFatalSignal{.id = FindingKind{37}, .name = "signal", .of_many = "died of a signal"};
const Rule kFailure{.id = FindingKind{38}, .name = "exit-code", .of_many = "failed"};
const Rule kCancelled{.id = FindingKind{39}, .name = "cancelled", .of_many = "were cancelled"};
const Rule kPreempted{.id = FindingKind{40}, .name = "preempted", .of_many = "were preempted"};
const Rule kNodeFailure{.id = FindingKind{41}, .name = "node-failure", .of_many = "lost a node"};
const Rule kNoOutput{.id = FindingKind{42}, .name = "no-output", .of_many = "could not open their log"};

}  // namespace jobtop
