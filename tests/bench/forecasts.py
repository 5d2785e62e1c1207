"""Real programs of about a minute, whose end jobtop is to foresee. Each is a shell script for an empty folder."""

PROGRAMS = {
    "LAMMPS": "sed 's/^run.*/run 25000/; s/^thermo.*/thermo 20/' /usr/share/lammps/examples/melt/in.melt >in.melt; exec lmp -in in.melt",
    "GROMACS": r"""gmx -quiet solvate -cs spc216 -box 3 -o water.gro
printf '#include "oplsaa.ff/%s.itp"\n' forcefield spce >topol.top
printf '[ system ]\nwater\n[ molecules ]\nSOL %d\n' $(($(sed -n 2p water.gro) / 3)) >>topol.top
printf 'tcoupl=v-rescale\ntc-grps=System\ntau-t=0.1\nref-t=300\ndt=0.0005\nnsteps=15000\nnstlog=200\ncoulombtype=PME\n' >grompp.mdp
gmx -quiet grompp -c water.gro -maxwarn 5
exec gmx mdrun -nt 1""",
    "Snakemake": r"""printf 'rule all:\n input: expand("{n}.out", n=range(50))\nrule one:\n output: "{n}.out"\n shell: "sleep 1; touch {output}"\n' >Snakefile
exec snakemake -c1""",
    "tqdm": """exec /usr/bin/python3 -c 'import tqdm
for _ in tqdm.trange(1500): sum(i * i for i in range(600000))'""",
    "gzip": "for copy in $(seq 24); do cat /usr/bin/gdb; done >input; exec gzip -9 input",
}
