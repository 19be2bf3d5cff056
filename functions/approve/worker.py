from sayso.runtime.lambdas import WorkerEntryPoint

handler = WorkerEntryPoint()
