"""Programs that run for ever, each with a few functions that call into a large library. An argument picks one."""

import sys


def pandas():
    import numpy
    import pandas

    table = pandas.DataFrame({"key": numpy.random.randint(0, 1000, 200_000), "value": numpy.random.rand(200_000)})

    def do_group():
        table.groupby("key").value.agg(["mean", "std", "median"])

    def do_sort():
        table.sort_values("value")

    def do_format():
        table.head(5000).to_csv()

    return lambda: (do_group(), do_sort(), do_format())


def sklearn():
    from sklearn import cluster, datasets, ensemble

    rows, labels = datasets.make_classification(1000)

    def do_forest():
        ensemble.RandomForestClassifier(8).fit(rows, labels)

    def do_means():
        cluster.KMeans(20, n_init=3).fit(rows)

    return lambda: (do_forest(), do_means())


def dask():
    import dask
    import numpy

    def do_make(seed):
        return numpy.random.default_rng(seed).normal(size=1_000_000)

    def do_rank(values):
        return numpy.argsort(values)[0]

    return lambda: dask.compute(
        [dask.delayed(do_rank)(dask.delayed(do_make)(seed)) for seed in range(20)], num_workers=1
    )


def pytorch():
    import torch

    model = torch.nn.Sequential(
        torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(14400, 10)
    )
    optimizer = torch.optim.Adam(model.parameters())

    def do_forward():
        return model(torch.randn(32, 3, 32, 32)).square().mean()

    def do_backward(loss):
        loss.backward()

    def do_update():
        optimizer.step()

    return lambda: (do_backward(do_forward()), do_update())


step = {"pandas": pandas, "sklearn": sklearn, "dask": dask, "pytorch": pytorch}[sys.argv[1]]()
step()
print("started", flush=True)
while True:
    step()
