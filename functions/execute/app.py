from sayso.runtime.lambdas import EntryPoint

handler = EntryPoint("execute")
