<?xml version='1.0'?>
<job_info  xmlns:xsd="http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/qstat/qstat.xsd">
  <queue_info>
    <job_list state="running">
      <JB_job_number>7</JB_job_number>
      <JAT_prio>0.75000</JAT_prio>
      <JB_name>wave</JB_name>
      <JB_owner>ada</JB_owner>
      <state>r</state>
      <JAT_start_time>2026-12-28T04:40:07</JAT_start_time>
      <queue_name>all.q@n1</queue_name>
      <master>MASTER</master>
      <slots>1</slots>
      <full_job_name>wave</full_job_name>
      <requested_pe name="mpi">3</requested_pe>
      <granted_pe name="mpi">3</granted_pe>
      <hard_request name="h_rt" resource_contribution="0.000000">600</hard_request>
      <hard_request name="h_vmem" resource_contribution="0.000000">500M</hard_request>
      <binding>NONE</binding>
    </job_list>
    <job_list state="running">
      <JB_job_number>7</JB_job_number>
      <JAT_prio>0.75000</JAT_prio>
      <JB_name>wave</JB_name>
      <JB_owner>ada</JB_owner>
      <state>r</state>
      <JAT_start_time>2026-12-28T04:40:07</JAT_start_time>
      <queue_name>all.q@n1</queue_name>
      <master>SLAVE</master>
      <slots>1</slots>
      <full_job_name>wave</full_job_name>
      <requested_pe name="mpi">3</requested_pe>
      <granted_pe name="mpi">3</granted_pe>
      <hard_request name="h_rt" resource_contribution="0.000000">600</hard_request>
      <hard_request name="h_vmem" resource_contribution="0.000000">500M</hard_request>
      <binding>NONE</binding>
    </job_list>
    <job_list state="running">
      <JB_job_number>7</JB_job_number>
      <JAT_prio>0.75000</JAT_prio>
      <JB_name>wave</JB_name>
      <JB_owner>ada</JB_owner>
      <state>r</state>
      <JAT_start_time>2026-12-28T04:40:07</JAT_start_time>
      <queue_name>all.q@n2</queue_name>
      <master>SLAVE</master>
      <slots>1</slots>
      <full_job_name>wave</full_job_name>
      <requested_pe name="mpi">3</requested_pe>
      <granted_pe name="mpi">3</granted_pe>
      <hard_request name="h_rt" resource_contribution="0.000000">600</hard_request>
      <hard_request name="h_vmem" resource_contribution="0.000000">500M</hard_request>
      <binding>NONE</binding>
    </job_list>
    <job_list state="running">
      <JB_job_number>8</JB_job_number>
      <JAT_prio>0.25000</JAT_prio>
      <JB_name>sweep</JB_name>
      <JB_owner>ada</JB_owner>
      <state>r</state>
      <JAT_start_time>2026-12-28T04:40:06</JAT_start_time>
      <queue_name>all.q@n2</queue_name>
      <master>MASTER</master>
      <slots>1</slots>
      <tasks>1</tasks>
      <full_job_name>sweep</full_job_name>
      <binding>NONE</binding>
    </job_list>
  </queue_info>
  <job_info>
    <job_list state="pending">
      <JB_job_number>8</JB_job_number>
      <JAT_prio>0.25000</JAT_prio>
      <JB_name>sweep</JB_name>
      <JB_owner>ada</JB_owner>
      <state>qw</state>
      <JB_submission_time>2026-12-28T04:40:05</JB_submission_time>
      <queue_name></queue_name>
      <master></master>
      <slots>1</slots>
      <tasks>3-9:2</tasks>
      <full_job_name>sweep</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>9</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>held</JB_name>
      <JB_owner>ada</JB_owner>
      <state>hqw</state>
      <JB_submission_time>2026-12-28T04:40:05</JB_submission_time>
      <queue_name></queue_name>
      <master></master>
      <slots>1</slots>
      <full_job_name>held</full_job_name>
      <binding>NONE</binding>
    </job_list>
  </job_info>
</job_info>
