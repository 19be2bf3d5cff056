from sayso.runtime.lambdas import EntryPoint

handler = EntryPoint("wake")
